// Branch-free operations on selections of rows. Each `out` may be where `rows` are.
#pragma once

#include "types/column.h"

namespace tq {

// The rows whose flag, 0 or 1, is `wanted`.
Rows rows_flagged(Rows rows, const uint8_t* flags, bool wanted, Row* out);

// `left_out` is a subset of `rows`.
Rows rows_without(Rows rows, Rows left_out, Row* out);

// How many rows from the first pass `test`, if none passes after one that fails. It takes no branch on the results.
template <class Test>
size_t count_leading(Rows rows, Test test) {
  if (rows.empty() || test(rows.back())) return rows.size();
  size_t passed = 0;
  for (size_t left = rows.size(); left > 1; left -= left / 2)
    passed += left / 2 & -size_t{test(rows[passed + left / 2 - 1])};
  return passed;
}

// Copies cells and null flags to the same rows of `out`.
void copy_rows(const Column& from, Rows rows, ColumnBuffer& out);

}  // namespace tq
