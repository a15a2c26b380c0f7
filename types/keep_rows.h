// The loop at the heart of every filter.
#pragma once

#include "types/column.h"

namespace tq {

// Writes the rows that pass `test` to `out`, which may be where `rows` are, and returns how many.
//
// It takes no branch on the result. Four rows are tested before any is written: the place of each write depends on the
// tests before it, and a processor may hold back loads until that is known.
template <class Test>
size_t keep_rows(Rows rows, Row* out, Test test) {
  size_t count = 0;
  size_t i = 0;
  for (; i + 4 <= rows.size(); i += 4) {
    const size_t four[] = {rows[i], rows[i + 1], rows[i + 2], rows[i + 3]};
    const size_t passes[] = {test(four[0]), test(four[1]), test(four[2]), test(four[3])};
#pragma GCC unroll 4
    for (size_t k = 0; k < 4; ++k) {
      out[count] = static_cast<Row>(four[k]);
      count += passes[k];
    }
  }
  for (; i < rows.size(); ++i) {
    const Row row = rows[i];
    out[count] = row;
    count += test(row);
  }
  return count;
}

// The same for the rows whose flag, 0 or 1, is `wanted`.
size_t keep_flagged(Rows rows, const uint8_t* flags, bool wanted, Row* out);

}  // namespace tq
