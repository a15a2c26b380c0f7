// The syntax of HTTP/1 heads (RFC 9112), for its fields and its parser.
#pragma once

#include <optional>

#include "base/bytes.h"

namespace tq {

constexpr size_t kLargestHttpHead = 128 << 10;

// Takes a line off the front, without its end; nothing if the end is not there.
std::optional<std::string_view> take_http_line(std::string_view& text);

enum class HttpStart : uint8_t {
  None,
  Maybe,   // what there is could start a head
  Likely,  // a version or a common method starts it, but its line goes on
  Whole,   // a request line or a status line
};
HttpStart http_start_of(std::string_view text);

// The size of the common method that ends `word`; 0 if none does.
size_t common_method_at_end(std::string_view word);
bool ends_common_method(std::string_view word);

// The value of a field's line, if it has that name in any case.
std::optional<std::string_view> http_line_value(std::string_view line, std::string_view name);
// The value of the first field of a name in the head.
std::optional<Bytes> http_field(Bytes head, std::string_view name);
std::string_view without_blanks(std::string_view value);
std::string_view host_without_port(std::string_view host);
std::optional<int64_t> http_number(std::string_view text, int base);

}  // namespace tq
