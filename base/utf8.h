// Reads UTF-8.
#pragma once

#include <cstdint>
#include <string_view>

namespace tq {

struct Utf8Character {
  uint32_t code = 0;
  size_t size = 0;  // 0 if the bytes are not UTF-8
};

// `text` is not empty.
inline Utf8Character first_character(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return {lead, 1};
  const size_t size = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
  if (lead < 0xc2 || lead > 0xf4 || text.size() < size) return {};
  uint32_t code = lead & (0x7f >> size);
  for (size_t i = 1; i < size; ++i) {
    if ((text[i] & 0xc0) != 0x80) return {};
    code = code << 6 | (text[i] & 0x3f);
  }
  constexpr uint32_t kLeast[] = {0, 0, 0x80, 0x800, 0x10000};
  if (code < kLeast[size] || code > 0x10ffff || (code >= 0xd800 && code < 0xe000)) return {};
  return {code, size};
}

inline bool starts_character(char byte) { return (byte & 0xc0) != 0x80; }

}  // namespace tq
