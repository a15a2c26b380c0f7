// Columns: flat arrays of cells, read through a selection of rows.
//
// Only the selected rows of a column are defined. The cell under a null is all zero bytes, so a null condition reads
// as false, a null number adds nothing to a sum, and null bytes are empty.
#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "types/type.h"

namespace tq {

constexpr size_t kBatchCapacity = 1024;

// Row numbers, ascending, each below kBatchCapacity.
using Row = uint16_t;
using Rows = std::span<const Row>;

// The rows 0 to count - 1.
Rows first_rows(size_t count);
// Whether there is no gap between the rows, so that a loop can count instead of reading them.
inline bool is_contiguous(Rows rows) { return !rows.empty() && rows.back() + 1U - rows.front() == rows.size(); }

// Whether it pays to work on every row from the first to the last, where that is harmless.
inline bool is_dense(Rows rows) { return !rows.empty() && rows.back() + 1U - rows.front() <= 2 * rows.size(); }

// kBatchCapacity zeros.
extern const uint8_t kNoNulls[kBatchCapacity];

class Digest;

// A borrowed, read-only column.
struct Column {
  Type type = nullptr;
  const void* data = nullptr;
  const uint8_t* nulls = kNoNulls;  // 1 where the value is null, else 0
  // Of the same rows, if they are packets straight from the source. An evaluator has it write those that it gives out.
  const Digest* digest = nullptr;

  template <class T>
  const T* as() const {
    return static_cast<const T*>(data);
  }
  const void* cell(size_t row) const { return as<uint8_t>() + row * type->width; }
  bool may_be_null() const { return nulls != kNoNulls; }
};

// A column that owns its cells, though not the bytes that they point to.
class ColumnBuffer {
 public:
  explicit ColumnBuffer(Type type, size_t capacity = kBatchCapacity);

  Type type() const { return type_; }
  template <class T>
  T* as() {
    return reinterpret_cast<T*>(storage_.get());
  }
  void* cell(size_t row) { return as<uint8_t>() + row * type_->width; }
  uint8_t* nulls() { return nulls_; }

  template <class T>
  void set(size_t row, const T& value) {
    as<T>()[row] = value;
    nulls_[row] = 0;
  }
  void set_null(size_t row) {
    std::memset(cell(row), 0, type_->width);
    nulls_[row] = 1;
  }
  // Copies the rows `from` of `source`, in any order and with repeats, to the rows `to` and on.
  void gather(const Column& source, std::span<const Row> from, size_t to = 0);

  // A writer that never gives null may say so instead of filling in nulls(). Readers then skip their null checks.
  void set_never_null(bool never_null) { never_null_ = never_null; }
  Column view() const { return {type_, storage_.get(), never_null_ ? kNoNulls : nulls_}; }

 private:
  Type type_;
  std::unique_ptr<uint64_t[]> storage_;
  uint8_t* nulls_;
  bool never_null_ = false;
};

}  // namespace tq
