// Comparison of single values, which membership builds on.
#pragma once

#include "types/function.h"

namespace tq {

// The orders for which a comparison holds, as a set of bits.
constexpr unsigned kLess = 1;
constexpr unsigned kEqual = 2;
constexpr unsigned kGreater = 4;

// Nothing if the two arguments cannot be compared. Asks for no conversions.
std::optional<Overload> resolve_comparison(unsigned orders, Arguments args);

}  // namespace tq
