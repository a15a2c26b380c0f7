// The holds that an input is under, and so how far its times have come.
//
// The row of a session comes when the session ends, but has the time at which it began. So the operator that makes
// sessions says, by marks, when the oldest open one began, and operators that go by `ts` let their clock stop there.
// A hold ends with its epoch.
#pragma once

#include <map>

#include "executor/runtime/batch.h"

namespace tq {

class Holds {
 public:
  explicit Holds(const Exprs& tags) {
    for (const Expr tag : tags) values_[tag] = kForever;
  }

  // kForever if nothing is held.
  int64_t lowest() const { return lowest_; }
  // The clock as far as the input's times are concerned. It never goes back within an epoch.
  int64_t reached(int64_t clock) const { return std::max(floor_, std::min(clock, lowest_)); }

  // Returns whether the mark is one of its holds.
  bool note(const Mark& mark) {
    const auto found = mark.kind == Mark::Kind::Hold ? values_.find(mark.tag) : values_.end();
    if (found == values_.end()) return false;
    enter_epoch(mark.stamp.epoch);
    floor_ = reached(mark.stamp.clock);
    found->second = mark.value;
    lowest_ = kForever;
    for (const auto& [tag, value] : values_) lowest_ = std::min(lowest_, value);
    return true;
  }

  void enter_epoch(uint64_t epoch) {
    if (epoch <= epoch_) return;
    epoch_ = epoch;
    for (auto& [tag, value] : values_) value = kForever;
    lowest_ = kForever;
    floor_ = kLongAgo;
  }

 private:
  std::map<Expr, int64_t> values_;
  uint64_t epoch_ = 0;
  int64_t lowest_ = kForever;
  int64_t floor_ = kLongAgo;
};

}  // namespace tq
