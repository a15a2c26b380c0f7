// The rule for tests on list-valued operands.
#pragma once

#include "types/function.h"

namespace tq {

enum class Quantifier : uint8_t { Any, All };

// Extends a condition on single values to calls in which any of the first `operands` arguments is a list. It holds if
// any element passes, or if all do and there is one. `scalar` must not ask for conversions, and must give `select`.
std::optional<Overload> resolve_over_lists(const Resolver& scalar, Arguments args, size_t operands,
                                           Quantifier quantifier = Quantifier::Any);

}  // namespace tq
