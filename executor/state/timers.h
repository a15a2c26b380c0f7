// Deadlines, taken in order of time and then of id.
//
// Most are set a fixed time ahead of a clock that only rises, so each kind has a queue of its own that stays sorted at
// no cost. The rest go to a heap. A timer cannot be cancelled: its owner checks, when it fires, that it still stands.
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

  explicit Timers(Heap& heap) : lanes_{Lane(&heap), Lane(&heap)}, others_(&heap), due_(&heap) {}

  // kForever if there is none.
  int64_t next_deadline() const { return next_; }
  size_t size() const { return lanes_[0].size() + lanes_[1].size() + others_.size(); }

  void set(const Timer& timer, size_t lane = 0) {
    next_ = std::min(next_, timer.deadline);
    if (lanes_[lane].empty() || lanes_[lane].back().deadline <= timer.deadline) return lanes_[lane].push_back(timer);
    others_.push_back(timer);
    std::push_heap(others_.begin(), others_.end(), later);
  }

  // Removes and returns all those of the next deadline. Valid until the next call.
  std::span<const Timer> take_next() {
    due_.clear();
    const int64_t now = std::exchange(next_, kForever);
    for (Lane& lane : lanes_) {
      for (; !lane.empty() && lane.front().deadline == now; lane.pop_front()) due_.push_back(lane.front());
      if (!lane.empty()) next_ = std::min(next_, lane.front().deadline);
      if (lane.size() <= kAhead) continue;
      // An entry mostly spans two cache lines.
      __builtin_prefetch(lane[kAhead].entry);
      __builtin_prefetch(lane[kAhead].entry + 63);
    }
    for (; !others_.empty() && others_.front().deadline == now; others_.pop_back()) {
      due_.push_back(others_.front());
      std::pop_heap(others_.begin(), others_.end(), later);
    }
    if (!others_.empty()) next_ = std::min(next_, others_.front().deadline);
    if (due_.size() > 1) std::ranges::sort(due_, {}, &Timer::id);
    return due_;
  }

  // Drops those for which `is_stale` holds.
  template <class Predicate>
  void prune(Predicate is_stale) {
    for (Lane& lane : lanes_) std::erase_if(lane, is_stale);
    std::erase_if(others_, is_stale);
    std::make_heap(others_.begin(), others_.end(), later);
    if (size() == 0) next_ = kForever;
  }

 private:
  using Lane = std::pmr::deque<Timer>;
  static constexpr size_t kAhead = 8;
  static bool later(const Timer& a, const Timer& b) { return a.deadline > b.deadline; }

  std::array<Lane, 2> lanes_;
  Lane others_;
  std::pmr::vector<Timer> due_;
  int64_t next_ = kForever;
};

}  // namespace tq
