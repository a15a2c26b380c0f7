// A contiguous queue that lives inside a group's state: all zero bytes when empty, with its cells in a heap.
#pragma once

#include <algorithm>
#include <span>

#include "base/heap.h"

namespace tq {

template <class T>
class HeapQueue {
 public:
  size_t size() const { return end_ - begin_; }
  bool empty() const { return begin_ == end_; }
  std::span<T> items() const { return {cells_ + begin_, size()}; }
  T& front() const { return cells_[begin_]; }
  T& back() const { return cells_[end_ - 1]; }

  void push_back(const T& value, Heap& heap) {
    if (end_ == capacity_) reallocate(heap);
    cells_[end_++] = value;
  }
  void pop_front() { ++begin_; }
  void truncate(size_t count) { end_ = begin_ + count; }
  void release(Heap& heap) {
    if (cells_) heap.give_back(cells_, capacity_ * sizeof(T));
    *this = {};
  }

 private:
  // Leaves as much room as there are items, so the capacity follows the size down as well as up.
  void reallocate(Heap& heap) {
    const size_t count = size();
    const size_t capacity = std::max<size_t>(1, 2 * count);
    T* cells = static_cast<T*>(heap.take(capacity * sizeof(T)));
    std::ranges::copy(items(), cells);
    release(heap);
    cells_ = cells;
    capacity_ = capacity;
    end_ = count;
  }

  T* cells_ = nullptr;
  size_t begin_ = 0;
  size_t end_ = 0;
  size_t capacity_ = 0;
};

}  // namespace tq
