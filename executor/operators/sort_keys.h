// The order of `sort` and `top`: by each key in turn, with nulls last in either direction.
#pragma once

#include "types/cell_ops.h"
#include "types/column.h"

namespace tq {

class SortKeys {
 public:
  struct Key {
    size_t column;
    Type type;
    bool descending;
  };

  explicit SortKeys(std::vector<Key> keys) : keys_(std::move(keys)) {}

  // `a(column)` and `b(column)` give a cell, or null for a null.
  template <class A, class B>
  int compare(A a, B b) const {
    for (const Key& key : keys_) {
      const void* x = a(key.column);
      const void* y = b(key.column);
      const int order = x && y ? compare_cells(key.type, x, y) * (key.descending ? -1 : 1) : !x - !y;
      if (order) return order;
    }
    return 0;
  }

  // A number that orders rows as far as the start of their first key does, so that most comparisons read no row.
  uint64_t prefix(std::span<const Column> columns, size_t row) const {
    const Key& key = keys_[0];
    const Column& column = columns[key.column];
    if (column.nulls[row]) return kLast;
    const uint64_t prefix = ascending_prefix(key.type->storage, column.cell(row));
    return key.descending ? ~prefix : prefix;
  }
  // Whether rows with this same prefix are equal.
  bool prefix_decides(uint64_t prefix) const {
    return keys_.size() == 1 && keys_[0].type->storage <= Storage::Float && prefix != kLast;
  }

 private:
  static constexpr uint64_t kLast = ~uint64_t{0};
  static constexpr uint64_t kSign = uint64_t{1} << 63;

  static uint64_t ascending_prefix(Storage storage, const void* cell) {
    switch (storage) {
      case Storage::Bool: return load<bool>(cell) + 1;
      case Storage::Int: return load<uint64_t>(cell) ^ kSign;
      case Storage::UInt: return load<uint64_t>(cell);
      case Storage::Float: {
        const auto bits = std::bit_cast<uint64_t>(load<double>(cell) + 0.0);
        return bits & kSign ? ~bits : bits | kSign;
      }
      case Storage::Addr:
      case Storage::Net:
      case Storage::Flow: {
        const auto address = load<Addr>(cell);
        return address.is_v4() ? static_cast<uint32_t>(address.lo) : kSign | address.hi >> 1;
      }
      case Storage::Bytes: {
        const Bytes bytes = load<Bytes>(cell).first(8);
        uint8_t start[8] = {};
        std::copy_n(bytes.data, bytes.size, start);
        return load_be64(start);
      }
      default: return 0;
    }
  }

  std::vector<Key> keys_;
};

}  // namespace tq
