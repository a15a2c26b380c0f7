// Arithmetic on times that stops at the ends of the range.
#pragma once

#include <cstdint>
#include <limits>

namespace tq {

constexpr int64_t kForever = std::numeric_limits<int64_t>::max();
constexpr int64_t kLongAgo = std::numeric_limits<int64_t>::min();

inline int64_t saturated_add(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (!__builtin_add_overflow(a, b, &sum)) return sum;
  return b > 0 ? kForever : kLongAgo;
}

inline int64_t saturated_subtract(int64_t a, int64_t b) {
  int64_t difference = 0;
  if (!__builtin_sub_overflow(a, b, &difference)) return difference;
  return b < 0 ? kForever : kLongAgo;
}

// The greatest multiple of `step`, which is positive, that is not above `value`.
inline int64_t floor_to(int64_t value, int64_t step) {
  const int64_t rest = value % step;
  return saturated_subtract(value, rest < 0 ? rest + step : rest);
}

}  // namespace tq
