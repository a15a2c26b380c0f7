// Undoes HTTP's gzip and deflate as the bytes come, with zlib.
#pragma once

#include <zlib.h>

#include <functional>

#include "base/bytes.h"
#include "base/heap.h"

namespace tq {

class Inflater {
 public:
  enum class State : uint8_t { Open, Ended, Damaged, Capped };

  explicit Inflater(Heap& heap);
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater();

  void add(Bytes bytes, const std::function<void(Bytes)>& take);
  State state() const { return state_; }

 private:
  // It gives at most so many bytes, and so many more for each that it is given.
  static constexpr uint64_t kFreeBytes = 64 << 20;
  static constexpr uint64_t kLargestRatio = 100;

  void inflate_all(Bytes bytes, const std::function<void(Bytes)>& take);

  z_stream stream_{};
  uint64_t allowed_ = kFreeBytes;
  uint8_t start_[2] = {};
  uint8_t start_size_ = 0;
  State state_ = State::Open;
};

}  // namespace tq
