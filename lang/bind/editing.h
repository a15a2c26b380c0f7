// The operators that change packets before they are written: `anonymize`, `truncate`, `shift` and `dedup`.
#pragma once

#include "lang/bind/env.h"

namespace tq {

// Returns false if the stage is none of them.
bool apply_edit(const Stage& stage, Stream& stream, const Env& env);
// `anonymize(x)` and `anonymize(x, "KEYFILE")`.
Expr bind_anonymize(const Term& term, const Env& env);

}  // namespace tq
