// A file's media type, by its first bytes.
#pragma once

#include <string_view>

namespace tq {

constexpr size_t kBytesForFileType = 512;

// As Zeek names the types. Empty if they do not tell.
std::string_view file_type_of(std::string_view start);

}  // namespace tq
