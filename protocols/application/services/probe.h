// For protocols that tq names, but has no fields for.
#pragma once

#include "protocols/application/parser.h"

namespace tq {

inline bool register_service(std::string_view name, uint8_t transports, std::vector<uint16_t> ports,
                             Fit (*probe)(const PayloadSample&)) {
  return register_application({.name = name, .transports = transports, .ports = std::move(ports), .probe = probe});
}

inline bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> starts) {
  // Nearly all differ in the first byte, which is far cheaper to test than it is to call memcmp.
  for (const std::string_view start : text.empty() ? std::initializer_list<std::string_view>() : starts) {
    if (text[0] == start[0] && text.starts_with(start)) return true;
  }
  return false;
}

// Without its end; empty if it has none within `longest` bytes.
inline std::string_view first_line_of(std::string_view text, size_t longest = 512) {
  const size_t end = text.substr(0, longest).find('\n');
  return end == text.npos ? std::string_view() : text.substr(0, end - (end > 0 && text[end - 1] == '\r'));
}

}  // namespace tq
