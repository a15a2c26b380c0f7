// `fill` under a `demux`: rows for the windows in which a substream had no record, between two in which it had.
//
// That a window was such a gap is known only when the substream's next row comes. So that row is repeated for each
// window since its last, by operators that every query has, and the copies get the values of an empty group.
#pragma once

#include "lang/bind/env.h"

namespace tq {

// `rows` come from the `agg` that has just closed the window `closed`.
void fill_gaps(Stream& rows, const Scope& closed, const Name& verb, const Env& env);

}  // namespace tq
