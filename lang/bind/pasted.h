// The meanings that Wireshark's display filters have. Each applies only where a term would otherwise be an error.
#pragma once

#include "lang/bind/env.h"

namespace tq {

// The constant that a term spells, if it stands beside a value of type `other`: `47:45:54` beside bytes, a time in
// quotes, a number of seconds. Null if the term is to be bound as usual.
Expr constant_beside(Type other, const Term& term, const Env& env);
// As bind_term(), but the name of a protocol stands for its bytes.
Expr bind_contents(const Term& term, const Env& env);
// `x[offset:length]` and `x[index]`.
Expr bind_slice(const Term& term, const Env& env);
Expr bind_index(const Term& term, const Env& env);
// `len(x)`.
Expr bind_len(const Term& term, const Env& env);
// A field, which is then tested for presence, or a mask. Null if `value`, the term's, can be no condition.
Expr as_condition(Expr value, const Term& term, const Env& env);
// Warns of a comparison that means something else in Wireshark.
void warn_if_read_otherwise(const Term& field, const Term& other, const Env& env);
// The same for a condition. Only -Y warns, as a query's own flags have always meant that they are set.
void warn_if_bare_flag(const Term& condition, const Env& env);

}  // namespace tq
