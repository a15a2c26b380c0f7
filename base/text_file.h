// Text files as people save them.
#pragma once

#include <string>

namespace tq {

// The file as UTF-8 with LF line ends: a BOM is dropped, UTF-16 is converted, and bytes that are not UTF-8 are read as
// Windows-1252. Throws RunError, with the path and the cause, if it cannot be read or is larger than `limit` bytes.
std::string read_text_file(const std::string& path, size_t limit);

// The same for a file that is read in parts, each of whole lines. The encoding is that of the file's start, and null
// for 8-bit text.
const char* wide_encoding_of(std::string_view start);
std::string decoded_text(std::string bytes, const char* encoding, const std::string& path);

}  // namespace tq
