// The query library: every .tq file below this folder, built into the program.
#pragma once

#include <span>
#include <string_view>

namespace tq {

struct ShippedQuery {
  std::string_view name;  // the path below this folder, less `.tq`: "top-talkers", "tribeca/outliers"
  std::string_view text;

  // The first line of the opening comment: the question that the query answers.
  std::string_view question() const {
    const std::string_view line = text.substr(0, text.find('\n'));
    return line.starts_with("# ") ? line.substr(2) : std::string_view();
  }
};

// Ordered by name.
std::span<const ShippedQuery> shipped_queries();
// Those that have changed, as earlier releases had them, with names such as "70d69e9/top-ports". So are the
// declarations of protocols whose fields have been corrected, with names such as "70d69e9/protocols/gtp".
std::span<const ShippedQuery> released_queries();

}  // namespace tq
