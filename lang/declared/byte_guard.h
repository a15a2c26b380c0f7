// The part of a condition that single bytes of a message decide, as tables.
//
// Every probe is asked about every payload of an unknown protocol, and nearly all fail on a term such as
// `this[0] == 3`. Looking that up costs a hundredth of evaluating it.
#pragma once

#include <bitset>

#include "plan/expr.h"

namespace tq {

class ByteGuard {
 public:
  // `message` is the column of the bytes.
  ByteGuard(ExprPool& pool, Expr condition, Expr message);

  // If not, the condition is false.
  bool may_hold(Bytes message) const {
    return std::ranges::all_of(terms_, [message](const std::vector<Test>& alternatives) {
      return std::ranges::any_of(alternatives, [message](const Test& test) {
        return test.position >= message.size || test.passes[message[test.position]];
      });
    });
  }

  // The values of the first byte with which the condition is false.
  std::bitset<256> failing_starts() const;

 private:
  struct Test {
    size_t position;
    std::bitset<256> passes;
  };
  static std::optional<Test> test_of(ExprPool& pool, Expr condition, Expr message);

  std::vector<std::vector<Test>> terms_;
};

}  // namespace tq
