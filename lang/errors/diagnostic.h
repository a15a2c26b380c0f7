// Places in query text, and the messages that point at them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/spelling.h"

namespace tq {

struct SourceFile {
  std::string path;
  std::string text;
  // Both are found when first needed.
  mutable std::vector<size_t> line_starts;
  mutable std::vector<size_t> characters_before;  // each block of the text
};

struct Span {
  const SourceFile* file = nullptr;
  uint32_t begin = 0;
  uint32_t end = 0;

  std::string_view text() const { return std::string_view(file->text).substr(begin, end - begin); }
  Span to(Span last) const { return {file, begin, last.end}; }
};

// "scan.tq:3:9"
std::string place_of(Span span);

// The place and the message, the line with the span underlined, and the hint if there is one.
std::string render_diagnostic(std::string_view severity, Span span, std::string_view message, std::string_view hint);

// Throws QueryError.
[[noreturn]] void fail(Span span, std::string_view message, std::string_view hint = {});

std::string quoted(std::string_view text);
// "`a`, `b` or `c`"
std::string quoted_list(const std::vector<std::string>& names, std::string_view last_separator = "or");

// "did you mean `a` or `b`?", or `otherwise` if none is close.
std::string suggest(std::string_view name, const std::vector<std::string>& candidates, std::string otherwise = {});

}  // namespace tq
