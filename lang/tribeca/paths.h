// The words of Tribeca's statements, such as `p1.vci.gt 5`, as the terms that a pipeline would have.
#pragma once

#include <span>

#include "lang/bind/env.h"

namespace tq {

// The streams that one statement reads. A path's first part picks one, and any other name means `first`.
struct PathScope {
  const Env& env;
  Stream& first;
  std::string second_name;  // the window of a `window_filter`
  Stream* second = nullptr;
};

// Doubled braces mean the same as single ones.
const Word& unwrap(const Word& word);
// The first word, however deep, that is no list; null if there is none.
const Word* first_word(const Word& word);
// "p1" for `p1.ts.max`.
Name stream_part(const Name& path);

// A list of paths, each with its arguments.
Items lower_items(const Word& list, const PathScope& scope);
// A conjunction of conditions, or `{or A B}`, `{and A B}`, `{not A}`.
TermPtr lower_condition(const Word& list, const PathScope& scope);
// A literal or a param. A bare number beside a time or a duration is seconds.
TermPtr lower_literal(const Word& word, Type beside, const Env& env);

}  // namespace tq
