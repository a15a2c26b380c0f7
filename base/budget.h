// The memory that a run's state may take, shared by all its operators and threads.
#pragma once

#include <atomic>
#include <cstddef>
#include <string_view>

namespace tq {

class Budget {
 public:
  // Gives heaps memory that is not resident, once they may have no more of the budget.
  class Fallback {
   public:
    virtual ~Fallback() = default;
    // Zeroed pages; or null if a heap that has `held` bytes of the budget may charge `size` more.
    virtual void* allocate(size_t size, size_t held, std::string_view owner) = 0;
    virtual void release(void* block, size_t size) = 0;
  };

  explicit Budget(size_t limit) : limit_(limit) {}

  // Throws a RunError that names `owner` if the limit would be passed.
  void charge(size_t bytes, std::string_view owner);
  // For buffers whose total was planned for: it never throws.
  void charge_planned(size_t bytes) { used_ += bytes; }
  void refund(size_t bytes) { used_ -= bytes; }

  size_t limit() const { return limit_; }
  size_t used() const { return used_.load(std::memory_order_relaxed); }

  // If set, it must outlive the heaps that are made afterwards.
  Fallback* fallback = nullptr;

 private:
  size_t limit_;
  std::atomic<size_t> used_ = 0;
};

}  // namespace tq
