// The operators `contains` and `matches`, and extract().
#include <re2/re2.h>

#include <cstring>
#include <memory>

#include "functions/lift.h"
#include "functions/list_tests.h"

namespace tq {
namespace {

bool are_two_texts(Arguments args) {
  return args.size() == 2 && converts(args[0].type, kBytes) && converts(args[1].type, kBytes) &&
         args[0].type->kind != Kind::Null && args[1].type->kind != Kind::Null;
}

std::optional<Overload> resolve_contains(Arguments args) {
  if (!are_two_texts(args)) return std::nullopt;
  return lift_test(
      [](Bytes whole, Bytes part) {
        return part.empty() || (whole.size >= part.size && memmem(whole.data, whole.size, part.data, part.size));
      },
      20);
}

// Bytes are searched as Latin-1, so that `\xff` and `.` stand for one byte.
std::shared_ptr<const RE2> compile_pattern(Arguments args) {
  if (!args[1].constant) throw ArgumentError(1, "the pattern must be a constant");
  RE2::Options options;
  options.set_case_sensitive(false);
  options.set_log_errors(false);
  if (args[0].type == kBytes) options.set_encoding(RE2::Options::EncodingLatin1);
  auto pattern = std::make_shared<const RE2>(std::string(args[1].constant->as<Bytes>().text()), options);
  if (!pattern->ok()) {
    throw ArgumentError(1, "bad regular expression: " + pattern->error(),
                        "the syntax is RE2's; a raw string, such as r\"\\d+\", keeps its backslashes");
  }
  return pattern;
}

re2::StringPiece piece_of(Bytes bytes) { return {bytes.text().data(), bytes.size}; }

std::optional<Overload> resolve_matches(Arguments args) {
  if (!are_two_texts(args)) return std::nullopt;
  return lift_test([pattern = compile_pattern(args)](
                       Bytes text, Bytes /*pattern*/) { return RE2::PartialMatch(piece_of(text), *pattern); },
                   100);
}

std::optional<Overload> resolve_extract(Arguments args) {
  if (!are_two_texts(args)) return std::nullopt;
  const auto extract = [pattern = compile_pattern(args)](Bytes text) -> std::optional<Bytes> {
    re2::StringPiece groups[2];
    const int last = std::min(1, pattern->NumberOfCapturingGroups());
    if (!pattern->Match(piece_of(text), 0, text.size, RE2::UNANCHORED, groups, last + 1)) return std::nullopt;
    return Bytes::of({groups[last].data(), groups[last].size()});
  };
  return Overload{.result = kString, .kernel = lift(extract), .cost = 200};
}

const bool kSearchesDefined[] = {
    define("a contains b", "Whether a string or bytes holds another",
           [](Arguments args) { return resolve_over_lists(resolve_contains, args, 1); }),
    define("a matches b", "An RE2 search, which ignores case unless it starts with (?-i)",
           [](Arguments args) { return resolve_over_lists(resolve_matches, args, 1); }),
    define("extract(x, pattern)", "What the pattern's first group, or else all of it, matches; null if it does not",
           resolve_extract),
};

}  // namespace
}  // namespace tq
