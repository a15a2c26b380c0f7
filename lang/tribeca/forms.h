// The shapes that Tribeca's statements must have.
#pragma once

#include <span>

#include "lang/syntax/syntax.h"

namespace tq {

// Whether the words fit a pattern of `N` for a name, `L` for a list, `?` for either, and any other word for itself.
bool fits(std::span<const Word> words, std::initializer_list<std::string_view> pattern);
// Unless it holds, throws QueryError with the statement's usage.
void expect(bool holds, const Declaration& statement);

// The parts of a `stream_window`.
struct WindowWords {
  const Word* base = nullptr;
  const Word* definition = nullptr;
  bool is_moving = false;

  bool is_file() const { return fits(definition->items, {"file", "N"}); }
};

WindowWords window_words(const Declaration& statement);
// The stream that a statement writes; null if it only declares.
const Name* target_of(const Declaration& statement);

}  // namespace tq
