// Ciphers, by OpenSSL. The first call loads it, and throws RunError if it cannot.
#pragma once

#include <optional>
#include <string>

#include "base/bytes.h"

namespace tq {

std::string hmac_sha256(Bytes key, Bytes data);

// The key and the block have 16 bytes.
std::string encrypt_aes128_block(Bytes key, Bytes block);
// `sealed` ends with its tag of 16 bytes, and the nonce has 12. Nothing if it is not authentic.
std::optional<std::string> open_aes128_gcm(Bytes key, Bytes nonce, Bytes associated, Bytes sealed);

}  // namespace tq
