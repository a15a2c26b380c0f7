// Repeated fields: kernels that cut bytes into a list of records and compute a value from each.
//
// `element` is a column of bytes that stands for one record; `size` and `value` may read no other column.
#pragma once

#include "plan/expr.h"

namespace tq {

// (bytes, count): so many records, each as long as its `size` says. Null if the bytes run out.
Overload split_records(Expr element, Expr size);
// (bytes, count): so many fields of `bit_width` bits from `bit_offset` on, as ints.
Overload split_bits(size_t bit_offset, size_t bit_width);
// (list of bytes): their total size.
Overload total_size();
// (list of bytes): each record's `value`. Lists are joined into one.
Overload map_records(Expr element, Expr value);

}  // namespace tq
