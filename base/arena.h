// Scratch memory for values that live as long as one batch.
#pragma once

#include <memory>
#include <vector>

#include "base/bytes.h"
#include "base/poison.h"

namespace tq {

class Arena {
 public:
  // Aligned to 8 bytes, never null, and valid until clear().
  void* allocate(size_t size) {
    const size_t room = round_up(size, 8) + kRedZone;
    if (room >= left_) grow(room);
    void* result = unpoisoned(next_, size);
    next_ += room;
    left_ -= room;
    return result;
  }
  template <class T>
  T* array(size_t count) {
    return static_cast<T*>(allocate(count * sizeof(T)));
  }
  Bytes copy(Bytes bytes) {
    auto* data = array<uint8_t>(bytes.size);
    std::copy_n(bytes.data, bytes.size, data);
    return {data, bytes.size};
  }
  Bytes copy(std::string_view text) { return copy(Bytes::of(text)); }

  void clear();
  size_t reserved() const { return reserved_; }

 private:
  void grow(size_t size);

  std::vector<std::unique_ptr<uint8_t[]>> blocks_;
  uint8_t* next_ = nullptr;
  size_t left_ = 0;
  size_t reserved_ = 0;
};

}  // namespace tq
