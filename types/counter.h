// What lets an operator update the commonest aggregates together, in one visit to each row's group.
#pragma once

#include <cstdint>

namespace tq {

// An Aggregate that is a Counter too has one word as its state, to which each row adds.
struct Counter {
  // Once a sum passes the largest int, it stays here.
  static constexpr uint64_t kOverflowed = 1ULL << 63;

  // `amount` is below kOverflowed.
  static void add(uint64_t& sum, uint64_t amount) {
    sum += amount;
    if (sum > kOverflowed) [[unlikely]] {
      asm volatile("");  // a branch, unlike a conditional move, stays out of the loop's chain of additions
      sum = kOverflowed;
    }
  }

  bool adds_argument;  // else it adds 1 for each row whose argument, if it has one, is not null
};

}  // namespace tq
