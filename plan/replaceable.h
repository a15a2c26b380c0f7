// The calls of a live run that test values against a file, which can be read again while threads make those calls.
#pragma once

#include <map>
#include <mutex>

#include "plan/expr.h"
#include "records/indicator_list.h"
#include "records/lookup_table.h"

namespace tq {

// A caller holds one version for a whole batch.
template <class T>
class Replaceable {
 public:
  explicit Replaceable(std::shared_ptr<const T> first) : current_(std::move(first)) {}

  std::shared_ptr<const T> get() const {
    const std::lock_guard lock(mutex_);
    return current_;
  }
  void replace(std::shared_ptr<const T> next) {
    const std::lock_guard lock(mutex_);
    current_.swap(next);
  }

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<const T> current_;
};

// The test `x in list`, for an `x` of this type. It is null if the two cannot be compared.
std::shared_ptr<const SelectKernel> membership_test(Type type, const Value& list);

struct ReplaceableCalls {
  struct Membership {
    std::shared_ptr<const LookupTable> table;  // as it was first read
    size_t column = 0;
    Type type = nullptr;  // of the values that are looked for
    std::shared_ptr<Replaceable<SelectKernel>> test;
  };

  // A call that tests `value` against the column; null as for membership_test(). `list` gives the column's values.
  Expr test_membership(ExprPool& pool, Expr value, const std::shared_ptr<const LookupTable>& table, size_t column,
                       const std::function<Value()>& list);

  std::vector<Membership> memberships;
  std::map<std::string, std::shared_ptr<Replaceable<IndicatorList>>> indicators;  // by path
};

}  // namespace tq
