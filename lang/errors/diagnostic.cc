#include "lang/errors/diagnostic.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/utf8.h"
#include "lang/compile.h"

namespace tq {
namespace {

// Of a very long line, only this much is shown on each side of the place.
constexpr size_t kShownContext = 100;

size_t count_characters(std::string_view text) { return std::ranges::count_if(text, starts_character); }

// Every operator has its place in its label, so this must be quick even on a very long line.
size_t characters_before(const SourceFile& file, size_t at) {
  constexpr size_t kBlock = 256;
  const std::string_view text = file.text;
  std::vector<size_t>& counts = file.characters_before;
  if (counts.empty()) counts.push_back(0);
  while (counts.size() <= at / kBlock) {
    counts.push_back(counts.back() + count_characters(text.substr((counts.size() - 1) * kBlock, kBlock)));
  }
  return counts[at / kBlock] + count_characters(text.substr(at / kBlock * kBlock, at % kBlock));
}

// From 1.
size_t line_number(Span span) {
  std::vector<size_t>& starts = span.file->line_starts;
  if (starts.empty()) {
    for (size_t at = 0; starts.empty() || at > 0; at = span.file->text.find('\n', at) + 1) starts.push_back(at);
  }
  return std::ranges::upper_bound(starts, span.begin) - starts.begin();
}

size_t line_start(Span span) {
  const size_t number = line_number(span);
  return span.file->line_starts[number - 1];
}

}  // namespace

std::string place_of(Span span) {
  const size_t column = characters_before(*span.file, span.begin) - characters_before(*span.file, line_start(span)) + 1;
  return fmt::format("{}:{}:{}", span.file->path, line_number(span), column);
}

std::string render_diagnostic(std::string_view severity, Span span, std::string_view message, std::string_view hint) {
  const std::string_view text = span.file->text;
  size_t first = std::max(line_start(span), span.begin - std::min<size_t>(span.begin, kShownContext));
  size_t last = std::min({text.find('\n', span.begin), text.size(), span.begin + kShownContext});
  while (first < span.begin && !starts_character(text[first])) ++first;
  while (last < text.size() && last > span.begin && !starts_character(text[last])) --last;
  std::string line(text.substr(first, last - first));
  std::ranges::replace_if(
      line, [](unsigned char byte) { return byte < ' ' || byte == 0x7f; }, ' ');
  const size_t indent = count_characters(text.substr(first, span.begin - first));
  const size_t width = count_characters(text.substr(span.begin, std::min<size_t>(span.end, last) - span.begin));
  return fmt::format("{}: {}: {}\n  {}\n  {}{}{}{}", place_of(span), severity, message, line, std::string(indent, ' '),
                     std::string(std::max<size_t>(width, 1), '^'), hint.empty() ? "" : "\nhint: ", hint);
}

void fail(Span span, std::string_view message, std::string_view hint) {
  throw QueryError(render_diagnostic("error", span, message, hint));
}

std::string quoted(std::string_view text) {
  std::string shown(text.substr(0, kShownContext));
  std::ranges::replace_if(
      shown, [](unsigned char byte) { return byte < ' ' || byte == 0x7f; }, ' ');
  return fmt::format("`{}{}`", shown, shown.size() < text.size() ? "..." : "");
}

std::string quoted_list(const std::vector<std::string>& names, std::string_view last_separator) {
  std::string list;
  for (size_t i = 0; i < names.size(); ++i) {
    if (i) list += i + 1 < names.size() ? ", " : fmt::format(" {} ", last_separator);
    list += quoted(names[i]);
  }
  return list;
}

std::string suggest(std::string_view name, const std::vector<std::string>& candidates, std::string otherwise) {
  const std::vector<std::string> closest = closest_names(name, candidates);
  return closest.empty() ? std::move(otherwise) : "did you mean " + quoted_list(closest) + "?";
}

}  // namespace tq
