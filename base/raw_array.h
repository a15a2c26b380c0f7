// An array of plain values that starts unwritten, so that the pages of a part that is never used cost nothing.
#pragma once

#include <cstdlib>
#include <memory>
#include <new>

namespace tq {

template <class T>
class RawArray {
 public:
  T* data() const { return cells_.get(); }
  // Keeps what has been written, and returns data().
  T* resize(size_t count) {
    void* moved = std::realloc(static_cast<void*>(cells_.get()), count * sizeof(T));
    if (!moved) throw std::bad_alloc();
    static_cast<void>(cells_.release());
    cells_.reset(static_cast<T*>(moved));
    return data();
  }

 private:
  struct Free {
    void operator()(T* cells) const { std::free(cells); }
  };
  std::unique_ptr<T, Free> cells_;
};

}  // namespace tq
