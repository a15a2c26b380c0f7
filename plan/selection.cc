#include "plan/selection.h"

#include "types/keep_rows.h"

namespace tq {

Rows rows_flagged(Rows rows, const uint8_t* flags, bool wanted, Row* out) {
  return {out, keep_flagged(rows, flags, wanted, out)};
}

Rows rows_without(Rows rows, Rows left_out, Row* out) {
  uint8_t flags[kBatchCapacity] = {};
  for (const Row row : left_out) flags[row] = 1;
  return rows_flagged(rows, flags, false, out);
}

void copy_rows(const Column& from, Rows rows, ColumnBuffer& out) {
  visit_storage(from.type->storage, [&]<class T>(T) {
    const T* cells = from.as<T>();
    const uint8_t* nulls = from.nulls;
    T* out_cells = out.as<T>();
    uint8_t* out_nulls = out.nulls();
    for (const Row row : rows) {
      out_cells[row] = cells[row];
      out_nulls[row] = nulls[row];
    }
  });
}

}  // namespace tq
