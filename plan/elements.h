// Repeated fields: kernels that cut bytes into a list of records and compute a value from each.
//
// `element` is a column of bytes that stands for one record; the expressions that go with it may read no other column.
#pragma once

#include "plan/expr.h"

namespace tq {

// A list with no count ends after so many records, and its message is counted as incomplete.
constexpr size_t kMostRepeats = 16'384;

struct Repeat {
  Expr element = nullptr;
  Expr size = nullptr;
  int64_t alignment = 1;   // the next record starts a multiple of this after one does
  Expr is_last = nullptr;  // optional

  // Different repeats have different names.
  std::string name() const;
};

// The name of a call of map_records() for this value.
std::string name_of_map(Expr value);
// That name and a Repeat's hold the ids of the expressions that are computed for each record. This gives the name of
// any expression, with each such id replaced.
std::string with_repeat_ids(Expr expr, const std::function<uint64_t(uint32_t)>& replace);

// (bytes, count): so many records, or null if the bytes run out. (bytes): as many whole ones as there are.
Overload split_records(const Repeat& repeat);
// (bytes, count): so many fields of `bit_width` bits from `bit_offset` on, as ints.
Overload split_bits(size_t bit_offset, size_t bit_width);
// (list of bytes): their total size, with padding.
Overload total_size(int64_t alignment);
// (list of bytes): the same list.
Overload same_records();
// (list of bytes): each record's `value`, null or not. Lists are joined into one.
Overload map_records(Expr element, Expr value);

}  // namespace tq
