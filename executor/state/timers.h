// Deadlines, taken in order of time and then of id.
//
// Most are set a fixed time ahead of a clock that only rises, so they fit at the end of one of a few queues that stay
// sorted at no cost. The rest go to a heap. A timer cannot be cancelled: its owner checks, when it fires, that it still
// stands.
#pragma once

#include <algorithm>
#include <deque>
#include <vector>

#include "base/heap.h"
#include "base/saturate.h"

namespace tq {

class Timers {
 public:
  struct Timer {
    int64_t deadline;
    int64_t id;
    uint8_t* entry;
  };

  explicit Timers(Heap& heap)
      : lanes_{Lane(&heap), Lane(&heap), Lane(&heap), Lane(&heap)}, others_(&heap), due_(&heap) {}

  // kForever if there is none.
  int64_t next_deadline() const { return next_; }
  size_t size() const {
    size_t count = others_.size();
    for (const Lane& lane : lanes_) count += lane.size();
    return count;
  }

  void set(const Timer& timer) {
    // The longest waits take the first queue, and leave the others to shorter ones.
    for (Lane& lane : lanes_) {
      if (!lane.empty() && lane.back().deadline > timer.deadline) continue;
      next_ = std::min(next_, timer.deadline);
      return lane.push_back(timer);
    }
    postpone(timer);
  }
  // For one that fired early. Its deadline is no fixed time ahead, so it would only block a queue.
  void postpone(const Timer& timer) {
    next_ = std::min(next_, timer.deadline);
    others_.push_back(timer);
    std::push_heap(others_.begin(), others_.end(), kLater);
  }

  // Removes and returns all those of the next deadline. Valid until the next call.
  std::span<Timer> take_next() {
    due_.clear();
    const int64_t now = std::exchange(next_, kForever);
    for (Lane& lane : lanes_) {
      const size_t before = due_.size();
      for (; !lane.empty() && lane.front().deadline == now; lane.pop_front()) due_.push_back(lane.front());
      if (!lane.empty()) next_ = std::min(next_, lane.front().deadline);
      if (due_.size() == before || lane.size() <= kAhead) continue;
      // An entry mostly spans two cache lines.
      __builtin_prefetch(lane[kAhead].entry);
      __builtin_prefetch(lane[kAhead].entry + 63);
    }
    for (; !others_.empty() && others_.front().deadline == now; others_.pop_back()) {
      due_.push_back(others_.front());
      std::pop_heap(others_.begin(), others_.end(), kLater);
    }
    if (!others_.empty()) {
      next_ = std::min(next_, others_.front().deadline);
      __builtin_prefetch(others_.front().entry + 32);
    }
    if (due_.size() > 1) std::ranges::sort(due_, {}, &Timer::id);
    return due_;
  }

  // Drops those for which `is_stale` holds.
  template <class Predicate>
  void prune(Predicate is_stale) {
    for (Lane& lane : lanes_) std::erase_if(lane, is_stale);
    std::erase_if(others_, is_stale);
    std::make_heap(others_.begin(), others_.end(), kLater);
    if (size() == 0) next_ = kForever;
  }

 private:
  using Lane = std::pmr::deque<Timer>;
  static constexpr size_t kAhead = 8;
  static constexpr auto kLater = [](const Timer& a, const Timer& b) { return a.deadline > b.deadline; };

  std::array<Lane, 4> lanes_;
  Lane others_;
  std::pmr::vector<Timer> due_;
  int64_t next_ = kForever;
};

}  // namespace tq
