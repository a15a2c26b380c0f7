// Rows kept one by one, for operators that free or reorder them singly.
//
// A stored row is its cells, then its null flags. What the cells point to is copied into one block of the heap.
#pragma once

#include "base/heap.h"
#include "types/column.h"

namespace tq {

class RowLayout {
 public:
  explicit RowLayout(const std::vector<Type>& types);

  // A multiple of 8.
  size_t size() const { return size_; }
  // Whether a row can point to more.
  bool borrows() const { return borrows_; }

  // Copies a row of the first columns into `size()` bytes at `to`.
  void store(std::span<const Column> columns, size_t row, uint8_t* to, Heap& heap) const;
  void release(uint8_t* stored, Heap& heap) const;
  // The same, with the row's own bytes from the heap too.
  uint8_t* make(std::span<const Column> columns, size_t row, Heap& heap) const;
  void destroy(uint8_t* stored, Heap& heap) const;

  // A form of a stored row that holds no pointers into the heap, and back into `size()` bytes at `to`.
  void save(const uint8_t* stored, std::string& out) const;
  void restore(Bytes& in, uint8_t* to, Heap& heap) const;

  // Sets row `first + i` of each column from `stored[i] + offset`, or to null if that is null. The cells borrow from
  // it.
  void load(std::span<uint8_t* const> stored, size_t offset, std::span<ColumnBuffer> columns, size_t first = 0) const;

  const void* cell(const uint8_t* stored, size_t column) const { return stored + parts_[column].offset; }
  bool is_null(const uint8_t* stored, size_t column) const { return stored[nulls_ + column]; }

 private:
  struct Part {
    Type type;
    size_t offset;
  };

  void own_borrowed(uint8_t* to, Heap& heap) const;

  std::vector<Part> parts_;
  size_t nulls_ = 0;
  size_t size_ = 0;
  bool borrows_ = false;  // if so, the row starts with the Bytes of its block
};

}  // namespace tq
