#include "types/escape.h"

#include <fmt/core.h>

#include "base/utf8.h"

namespace tq {
namespace {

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
