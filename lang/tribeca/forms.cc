#include "lang/tribeca/forms.h"

#include <fmt/core.h>

#include "lang/tribeca/paths.h"

namespace tq {
namespace {

[[noreturn]] void fail_usage(const Declaration& statement, Span span) {
  static const std::map<std::string_view, std::string_view> usage = {
      {"source_stream", "s1 is {file PATH TYPE}"},
      {"result_stream", "r1 is {file PATH}"},
      {"stream_pipe", "p1 p2"},
      {"stream_qual", "{{p1.vci.gt 5} {p1.vci.lt 50}} p2"},
      {"stream_proj", "{p1.ts p1.len} p2"},
      {"stream_agg", "{p1.count p1.length.mean} p2"},
      {"stream_demux", "{s1.atm.vci} p1"},
      {"stream_mux", "p2 p3`, with `{p2.vci}` after them to close one key, or `stream_mux {p2 p4} p5"},
      {"stream_window", "w1 on s1 defined by {s1.ts.interval 0.005} is fixed"},
      {"window_filter", "{{s1.vci.eq w1.vci}} {s1.ts w1.ts} r1"},
  };
  const std::string& verb = statement.name.text;
  fail(span, "this " + quoted(verb) + " is malformed", fmt::format("write `{} {}`", verb, usage.at(verb)));
}

}  // namespace

bool fits(std::span<const Word> words, std::initializer_list<std::string_view> pattern) {
  return std::ranges::equal(words, pattern, [](const Word& word, std::string_view wanted) {
    return wanted == "?" ||
           (wanted == "L" ? word.is_list : !word.is_list && (wanted == "N" || wanted == word.name.text));
  });
}

void expect(bool holds, const Declaration& statement) {
  const Span whole =
      statement.words.empty() ? statement.name.span : statement.name.span.to(statement.words.back().name.span);
  if (!holds) fail_usage(statement, whole);
}

WindowWords window_words(const Declaration& statement) {
  expect(!statement.words.empty(), statement);
  std::span<const Word> words = std::span(statement.words).subspan(1);
  WindowWords window;
  if (words.size() > 2 && fits(words.first(2), {"on", "N"})) {
    window.base = &words[1];
    words = words.subspan(2);
  }
  window.is_moving = fits(words, {"defined", "by", "L", "is", "moving"});
  expect(window.is_moving || fits(words, {"defined", "by", "L", "is", "fixed"}) || fits(words, {"defined", "by", "L"}),
         statement);
  window.definition = &unwrap(words[2]);
  expect((window.base || window.is_file()) && !window.definition->items.empty(), statement);
  return window;
}

const Name* target_of(const Declaration& statement) {
  const std::string& verb = statement.name.text;
  const std::vector<Word>& words = statement.words;
  if (verb == "source_stream" || verb == "result_stream" || verb == "stream_pipe") return nullptr;
  if (verb == "stream_window") return window_words(statement), &words[0].name;
  expect(verb == "window_filter" ? fits(words, {"L", "L", "N"})
                                 : fits(words, {"?", "N"}) || (verb == "stream_mux" && fits(words, {"N", "N", "?"})),
         statement);
  return &words[verb == "window_filter" ? 2 : 1].name;
}

}  // namespace tq
