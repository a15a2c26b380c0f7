// The certificates that TLS 1.3 sends compressed (RFC 8879), as servers do for browsers.
#pragma once

#include <optional>
#include <string>

#include "base/bytes.h"

namespace tq {

// The Certificate that a whole CompressedCertificate stands for. Nothing for any other message, or a damaged one.
std::optional<std::string> decompress_certificates(Bytes message);

}  // namespace tq
