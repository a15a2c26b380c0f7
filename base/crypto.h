// Hashes and base64, by OpenSSL. The first call loads it, and throws RunError if it cannot.
#pragma once

#include <optional>
#include <string>

#include "base/bytes.h"
#include "base/shared_library.h"

namespace tq {

const SharedLibrary& libcrypto();

enum class HashKind : uint8_t { Md5, Sha1, Sha256, Sha384 };

// The digest's bytes.
std::string hash_of(HashKind kind, Bytes message);

std::string to_base64(Bytes bytes);
// Takes the URL-safe letters too, and text with white space or no padding. Nothing if it is no base64.
std::optional<std::string> from_base64(std::string_view text);

}  // namespace tq
