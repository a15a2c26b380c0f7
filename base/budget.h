// The memory that a run's state may take, shared by all its operators and threads.
#pragma once

#include <atomic>
#include <cstddef>
#include <string_view>

namespace tq {

class Budget {
 public:
  explicit Budget(size_t limit) : limit_(limit) {}

  // Throws a RunError that names `owner` if the limit would be passed.
  void charge(size_t bytes, std::string_view owner);
  void refund(size_t bytes) { used_ -= bytes; }

  size_t limit() const { return limit_; }
  size_t used() const { return used_.load(std::memory_order_relaxed); }

 private:
  size_t limit_;
  std::atomic<size_t> used_ = 0;
};

}  // namespace tq
