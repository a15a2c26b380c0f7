// What a file's name says of its format.
#pragma once

#include "base/ascii.h"

namespace tq {

// In lower case and without the dot, before any `.zst`; empty if there is none.
inline std::string format_extension(std::string_view path) {
  if (path.ends_with(".zst")) path.remove_suffix(4);
  const size_t dot = path.find_last_of("./");
  return dot == path.npos || path[dot] == '/' ? "" : lower_case(path.substr(dot + 1));
}

inline bool names_capture_file(std::string_view path) {
  const std::string extension = format_extension(path);
  return extension == "pcap" || extension == "pcapng" || extension == "cap";
}

}  // namespace tq
