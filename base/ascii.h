// Text functions that no locale changes.
#pragma once

#include <string>
#include <string_view>

namespace tq {

inline std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c | 0x20) : c;
  return lower;
}

}  // namespace tq
