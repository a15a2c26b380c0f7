// Overload resolution: from a name and typed arguments to a call. Resolvers may throw ArgumentError.
#pragma once

#include "plan/expr.h"
#include "types/aggregate.h"
#include "types/conversions.h"

namespace tq {

// Null if no overload takes these arguments.
Expr resolve_call(ExprPool& pool, const std::string& name, Exprs args);

// Converts `args` in place. Gives nothing if no overload takes them.
std::optional<AggregateOverload> resolve_aggregate(ExprPool& pool, const std::string& name, Exprs& args);

// The conversions that need no cast. Null if there is none.
Expr convert(ExprPool& pool, Expr value, Type type);

// Whether `packet` has any of these layers; see has_layers().
Expr test_layers(ExprPool& pool, Expr packet, uint8_t layer_flags);

}  // namespace tq
