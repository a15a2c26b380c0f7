// The aggregates of one operator that something reads, and where each keeps its state within a group.
#pragma once

#include "executor/runtime/operator.h"

namespace tq {

class AggregateSet {
 public:
  struct Item {
    const AggregateCall* call;
    const Aggregate* aggregate;
    size_t offset;
    std::vector<size_t> arg_columns;
    std::optional<size_t> condition_column;
    bool is_paired = false;  // update_count_and_sum() covers it
  };

  // Adds their arguments to `reads` and their outputs to `emits`. States are laid out by `state_size`, in order.
  AggregateSet(const Node& node, const Demand& demand, Reads& reads, Exprs& emits,
               const std::function<size_t(const Aggregate&)>& state_size = &Aggregate::state_size);

  const std::vector<Item>& items() const { return items_; }
  // If there are a count of all rows and a sum of all, such as of packets and bytes, updates both at once.
  void update_count_and_sum(const Batch& batch, Rows rows, States groups) const;
  size_t state_size() const { return size_; }
  bool grows() const { return grows_; }
  // Valid until the next call.
  std::span<const Column> args_of(const Item& item, const Batch& batch);
  // Null if every row counts.
  static const bool* condition_of(const Item& item, const Batch& batch) {
    return item.condition_column ? batch.columns[*item.condition_column].as<bool>() : nullptr;
  }
  void destroy(State states, Heap& heap) const {
    for (const size_t i : using_heap_) items_[i].aggregate->destroy(states + items_[i].offset, heap);
  }

 private:
  std::vector<Item> items_;
  std::optional<size_t> count_;
  std::optional<size_t> sum_;
  std::vector<size_t> using_heap_;
  std::vector<Column> args_;
  size_t size_ = 0;
  bool grows_ = false;
};

}  // namespace tq
