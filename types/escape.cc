#include "types/escape.h"

#include <fmt/core.h>

#include <cstdint>

namespace tq {
namespace {

struct Utf8Character {
  uint32_t code = 0;
  size_t size = 0;  // 0 if the bytes are not UTF-8
};

Utf8Character first_character(std::string_view text) {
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

bool is_control_character(uint32_t code) {
  return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
         (code >= 0x2066 && code <= 0x2069);
}

const char* short_escape(uint32_t code) {
  return code == '\n' ? "\\n" : code == '\r' ? "\\r" : code == '\t' ? "\\t" : nullptr;
}

// Moves the printable ASCII that starts `text`, up to a quote or backslash, to `out`.
void move_plain_prefix(std::string_view& text, std::string& out) {
  size_t size = 0;
  while (size < text.size() && text[size] >= ' ' && text[size] <= '~' && text[size] != '"' && text[size] != '\\') {
    ++size;
  }
  out.append(text.data(), size);
  text.remove_prefix(size);
}

}  // namespace

void append_escaped(std::string_view text, std::string& out) {
  for (move_plain_prefix(text, out); !text.empty(); move_plain_prefix(text, out)) {
    const auto [code, size] = first_character(text);
    const bool is_text = size > 0 && !is_control_character(code);
    if (is_text) {
      out += text.substr(0, size);
    } else if (const char* escape = short_escape(code)) {
      out += escape;
    } else {
      out += fmt::format("\\x{:02x}", static_cast<uint8_t>(text[0]));
    }
    text.remove_prefix(is_text ? size : 1);
  }
}

void append_as_utf8(std::string_view text, std::string& out) {
  for (move_plain_prefix(text, out); !text.empty(); move_plain_prefix(text, out)) {
    const size_t size = first_character(text).size;
    out += size ? std::string(text.substr(0, size)) : fmt::format("\\x{:02x}", static_cast<uint8_t>(text[0]));
    text.remove_prefix(size ? size : 1);
  }
}

void append_json_string(std::string_view text, std::string& out) {
  out += '"';
  for (move_plain_prefix(text, out); !text.empty(); move_plain_prefix(text, out)) {
    const auto [code, size] = first_character(text);
    if (size == 0) {
      out += fmt::format("\\\\x{:02x}", static_cast<uint8_t>(text[0]));
    } else if (const char* escape = short_escape(code)) {
      out += escape;
    } else if (is_control_character(code)) {
      out += fmt::format("\\u{:04x}", code);
    } else {
      if (code == '"' || code == '\\') out += '\\';
      out += text.substr(0, size);
    }
    text.remove_prefix(size ? size : 1);
  }
  out += '"';
}

}  // namespace tq
