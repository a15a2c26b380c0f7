// The input's share of the memory budget.
//
// It keeps what it has once taken, so that operators, which may fill the rest of the budget, cannot leave the next
// file without the buffers that the last one had.
#pragma once

#include <mutex>
#include <utility>

#include "base/budget.h"

namespace tq {

class InputMemory {
 public:
  explicit InputMemory(Budget& budget) : budget_(budget) {}
  ~InputMemory() { budget_.refund(held_); }

  // Sets aside this much more, for later.
  void hold(size_t bytes);
  // Throws a RunError that names `purpose` if the budget is spent.
  void take(size_t bytes, std::string_view purpose);
  void give_back(size_t bytes);
  // What it has taken from the budget. Not while another thread uses it.
  size_t held() const { return held_; }
  size_t used() {
    const std::lock_guard lock(mutex_);
    return used_;
  }
  size_t limit() const { return budget_.limit(); }

 private:
  Budget& budget_;
  std::mutex mutex_;
  size_t held_ = 0;
  size_t used_ = 0;
};

// Part of the input's memory, given back on destruction.
class InputReservation {
 public:
  explicit InputReservation(InputMemory& input_memory) : input_memory_(&input_memory) {}
  InputReservation(InputReservation&& other) noexcept
      : input_memory_(other.input_memory_), size_(std::exchange(other.size_, 0)) {}
  InputReservation& operator=(InputReservation&& other) noexcept {
    std::swap(input_memory_, other.input_memory_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~InputReservation() { input_memory_->give_back(size_); }

  void grow_to(size_t size, std::string_view purpose = "reading the input") {
    if (size <= size_) return;
    input_memory_->take(size - size_, purpose);
    size_ = size;
  }
  size_t size() const { return size_; }

 private:
  InputMemory* input_memory_;
  size_t size_ = 0;
};

}  // namespace tq
