// Lets threads through one at a time, in the order of their tickets: 0, 1, 2 ...
#pragma once

#include <atomic>
#include <cstdint>

#include "base/cpu.h"

namespace tq {

class alignas(64) Turnstile {
 public:
  // Returns false if the run was abandoned instead.
  bool enter(uint64_t ticket) {
    // A turn is mostly microseconds away, which is far less than a sleep and a wake-up would take.
    constexpr int kSpins = 2000;
    for (int tries = 0;; ++tries) {
      const uint32_t now = turn_.load(std::memory_order_acquire);
      if (now & kAbandoned) return false;
      if (now == static_cast<uint32_t>(ticket * 2)) return true;
      if (tries < kSpins) {
        pause_in_spin();
      } else {
        turn_.wait(now, std::memory_order_acquire);
      }
    }
  }

  void leave() {
    turn_.fetch_add(2);
    turn_.notify_all();
  }

  void abandon() {
    turn_.fetch_or(kAbandoned);
    turn_.notify_all();
  }

 private:
  static constexpr uint32_t kAbandoned = 1;

  std::atomic<uint32_t> turn_ = 0;  // twice the ticket that may enter
};

}  // namespace tq
