// Hashes and ciphers, from OpenSSL 3.
//
// Linking libcrypto would add a third to the time in which tq starts, so it is loaded when a query first needs it.
#pragma once

#include <optional>
#include <string>

#include "base/bytes.h"

namespace tq {

// Throws RunError if the library or the function is missing.
void* find_in_libcrypto(const char* name);
// A function of libcrypto, whose header must have been included: `TQ_CRYPTO(d2i_X509)(nullptr, &next, size)`.
#define TQ_CRYPTO(function)                                                                              \
  ([] {                                                                                                  \
    static const auto found = reinterpret_cast<decltype(&function)>(::tq::find_in_libcrypto(#function)); \
    return found;                                                                                        \
  }())

enum class HashKind : uint8_t { Md5, Sha1, Sha256 };
// The bytes of the hash.
std::string hash_of(HashKind kind, Bytes data);
std::string hmac_sha256(Bytes key, Bytes data);

std::string to_hex(Bytes bytes);
std::string to_base64(Bytes bytes);

// The key and the block have 16 bytes.
std::string encrypt_aes128_block(Bytes key, Bytes block);
// `sealed` ends with its tag of 16 bytes, and the nonce has 12. Nothing if it is not authentic.
std::optional<std::string> open_aes128_gcm(Bytes key, Bytes nonce, Bytes associated, Bytes sealed);

}  // namespace tq
