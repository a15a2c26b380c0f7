#include "types/column.h"

#include <array>

namespace tq {

const uint8_t kNoNulls[kBatchCapacity] = {};

Rows first_rows(size_t count) {
  static constexpr auto kAllRows = [] {
    std::array<Row, kBatchCapacity> rows{};
    for (size_t i = 0; i < rows.size(); ++i) rows[i] = static_cast<Row>(i);
    return rows;
  }();
  return {kAllRows.data(), count};
}

ColumnBuffer::ColumnBuffer(Type type, size_t capacity)
    : type_(type),
      storage_(new uint64_t[round_up(capacity * (type->width + 1), 8) / 8]),
      nulls_(as<uint8_t>() + capacity * type->width) {}

void ColumnBuffer::gather(const Column& source, std::span<const Row> from, size_t to) {
  visit_storage(type_->storage, [&]<class T>(T) {
    const T* cells = source.as<T>();
    T* out = as<T>() + to;
    for (const Row row : from) *out++ = cells[row];
  });
  uint8_t* out = nulls_ + to;
  if (source.may_be_null()) {
    const uint8_t* nulls = source.nulls;
    for (const Row row : from) *out++ = nulls[row];
  } else {
    std::memset(out, 0, from.size());
  }
}

}  // namespace tq
