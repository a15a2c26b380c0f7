// The decoding that a parser shares with the functions of the language.
#pragma once

#include <optional>
#include <string>

#include "base/bytes.h"

namespace tq {

// Little-endian unless a mark says otherwise. Nothing if it is malformed.
std::optional<std::string> from_utf16(Bytes bytes);

}  // namespace tq
