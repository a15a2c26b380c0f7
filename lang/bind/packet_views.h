// How a result that is still packets is printed, and the listing of a protocol's fields.
#pragma once

#include "lang/bind/env.h"

namespace tq {

// The columns of the summary, of the list for people, or the one text of -V and -x. `view` is told which.
NamedValues view_packets(const Stream& stream, View& view, Span span, const Env& env);
// Replaces each item such as `tcp.*` by the fields that it stands for.
Items with_wildcards_expanded(const Items& items, const Env& env);
// The comment on the line where a type or a field is declared.
std::string comment_after(Span declared);

}  // namespace tq
