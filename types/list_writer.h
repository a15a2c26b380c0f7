// Makes a list whose elements may be null.
#pragma once

#include "base/arena.h"
#include "types/cells.h"

namespace tq {

class ListWriter {
 public:
  // Exactly `size` elements must be added, in cells of `width` bytes.
  ListWriter(size_t size, size_t width, Arena& arena)
      : cells_(arena.array<uint8_t>(size * (width + 1))), width_(width), list_{cells_, size} {}

  // The cell of a null is zero.
  void add(const void* cell, bool is_null) {
    std::memcpy(cells_ + next_ * width_, cell, width_);
    cells_[list_.size * width_ + next_++] = is_null;
    if (is_null) list_.has_nulls = 1;
  }
  void add_from(const List& other, size_t index) {
    add(static_cast<const uint8_t*>(other.data) + index * width_, other.is_null(index, width_));
  }
  List finish() const { return list_; }

 private:
  uint8_t* cells_;
  size_t width_;
  size_t next_ = 0;
  List list_;
};

}  // namespace tq
