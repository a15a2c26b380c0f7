// Exact arithmetic across int, uint and float.
#pragma once

#include <cmath>
#include <limits>

#include "functions/lift.h"

namespace tq {

// Holds every int, uint and float exactly.
using Number = long double;
static_assert(std::numeric_limits<Number>::digits >= 64);

// Reads the 8-byte cells of a type that is known only at run time.
struct NumberReader {
  explicit NumberReader(Type type) : storage(type->storage) {}
  Int128 integer(uint64_t cell) const { return storage == Storage::UInt ? Int128{cell} : static_cast<int64_t>(cell); }
  Number operator()(uint64_t cell) const {
    if (storage == Storage::Float) return std::bit_cast<double>(cell);
    return storage == Storage::UInt ? static_cast<Number>(cell) : static_cast<Number>(static_cast<int64_t>(cell));
  }
  Storage storage;
};

inline Int128 lowest_of(Type type) { return type == kUInt ? 0 : std::numeric_limits<int64_t>::min(); }
inline Int128 highest_of(Type type) { return lowest_of(type) + std::numeric_limits<uint64_t>::max(); }

// The cell of an int, uint, time or duration; null, and counted, if the value does not fit.
inline std::optional<int64_t> narrow(Int128 value, Type type, Report& report) {
  if (value < lowest_of(type) || value > highest_of(type)) return overflow(report);
  return static_cast<int64_t>(value);
}

// The same, dropping any fraction.
inline std::optional<int64_t> narrow(Number value, Type type, Report& report) {
  if (type != kUInt && std::abs(value) < 0x1p63L) return static_cast<int64_t>(value);
  if (!(std::abs(value) < 0x1p65L)) return overflow(report);
  return narrow(static_cast<Int128>(value), type, report);
}

// Null for an infinity or NaN.
inline std::optional<double> if_finite(double value) {
  return std::isfinite(value) ? std::optional(value) : std::nullopt;
}

template <class T>
T floor_divide(T a, T b) {
  return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

inline bool is_integer_or_enum(Type type) { return type->is_integer() || type->kind == Kind::Enum; }

}  // namespace tq
