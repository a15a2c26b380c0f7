// Branch-free operations on selections of rows. Each `out` may be where `rows` are.
#pragma once

#include "types/column.h"

namespace tq {

// The rows whose flag, 0 or 1, is `wanted`.
Rows rows_flagged(Rows rows, const uint8_t* flags, bool wanted, Row* out);

// `left_out` is a subset of `rows`.
Rows rows_without(Rows rows, Rows left_out, Row* out);

// Copies cells and null flags to the same rows of `out`.
void copy_rows(const Column& from, Rows rows, ColumnBuffer& out);

}  // namespace tq
