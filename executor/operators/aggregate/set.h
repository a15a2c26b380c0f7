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

  // What the operator reads for each: the arguments that the plan gives, or one more column that holds a saved state.
  enum class Input : uint8_t { Arguments, States };

  // Adds that to `reads`, and their outputs to `emits`. States are laid out by `state_size`, in order.
  AggregateSet(const Node& node, const Demand& demand, Reads& reads, Exprs& emits, Input input = Input::Arguments,
               const std::function<size_t(const Aggregate&)>& state_size = &Aggregate::state_size);

  const std::vector<Item>& items() const { return items_; }
  // If there are a count of all rows and a sum of all, such as of packets and bytes, updates both at once.
  void update_count_and_sum(const Batch& batch, Rows rows, States groups) const;
  size_t state_size() const { return size_; }
  // Whether a state can grow without limit.
  bool grows() const { return grows_; }
  bool uses_heap() const { return !using_heap_.empty(); }
  bool has_borrowing_result() const { return has_borrowing_result_; }
  // For operators that give results at each row: `compute` gets the batch's rows, and `send` then the batch. If the
  // results take much of `arena`, that is done in several parts.
  void in_parts(Batch batch, Arena& arena, const std::function<void(Rows)>& compute,
                const std::function<void(const Batch&)>& send) const;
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
  bool has_borrowing_result_ = false;
};

}  // namespace tq
