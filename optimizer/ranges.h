// What a conjunction says of the range of each value that it compares with constants. Covers the types stored as
// 64-bit signed integers.
#pragma once

#include "base/saturate.h"
#include "plan/expr.h"

namespace tq {

class Ranges {
 public:
  // Both ends included, with the terms that set them.
  struct Range {
    int64_t low = kLongAgo;
    int64_t high = kForever;
    Expr low_term = nullptr;
    Expr high_term = nullptr;
  };

  // Notes a term. Returns false if the earlier ones imply it.
  bool narrow(Expr term);
  // Whether the terms contradict each other.
  bool is_empty() const { return is_empty_; }
  // Whether later terms imply this one.
  bool is_superseded(Expr term) const;
  Range of(Expr value) const;

 private:
  std::unordered_map<Expr, Range> ranges_;
  bool is_empty_ = false;
};

}  // namespace tq
