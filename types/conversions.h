// The conversions that happen without a cast.
#pragma once

#include "types/type.h"

namespace tq {

// Whether a value of one type may stand where the other is wanted. A float never becomes an integer by itself.
bool converts(Type from, Type to);

// The type in which values of two types meet, or null if there is none.
Type common_type(Type a, Type b);

}  // namespace tq
