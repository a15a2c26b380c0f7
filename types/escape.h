// Packet text stays text: these append untrusted bytes in forms that cannot drive a terminal or break a document.
#pragma once

#include <string>
#include <string_view>

namespace tq {

// Control characters, direction overrides and bytes that are not UTF-8 become `\n`, `\r`, `\t` or `\xNN`.
void append_escaped(std::string_view text, std::string& out);
// In quotes. Control characters take JSON's escapes, and a byte that is not UTF-8 becomes the four characters `\xNN`.
void append_json_string(std::string_view text, std::string& out);
// Only bytes that are not UTF-8 change, to `\xNN`.
void append_as_utf8(std::string_view text, std::string& out);

inline std::string escaped(std::string_view text) {
  std::string out;
  append_escaped(text, out);
  return out;
}

}  // namespace tq
