#include "executor/operators/aggregate/set.h"

#include "types/counter.h"

namespace tq {

AggregateSet::AggregateSet(const Node& node, const Demand& demand, Reads& reads, Exprs& emits,
                           const std::function<size_t(const Aggregate&)>& state_size) {
  for (const AggregateCall& call : node.aggregates) {
    if (!demand.columns.contains(call.output)) continue;
    const Aggregate& aggregate = *call.overload.aggregate;
    if (aggregate.uses_heap()) using_heap_.push_back(items_.size());
    Item& item = items_.emplace_back(Item{&call, &aggregate, size_, reads.add(call.args)});
    if (call.condition) item.condition_column = reads.add(call.condition);
    size_ += round_up(state_size(aggregate), 8);
    grows_ |= call.overload.grows;
    emits.push_back(call.output);
    const auto* counter = call.condition ? nullptr : dynamic_cast<const Counter*>(&aggregate);
    if (counter && counter->adds_argument) sum_ = items_.size() - 1;
    if (counter && call.args.empty()) count_ = items_.size() - 1;
  }
  if (count_ && sum_) items_[*count_].is_paired = items_[*sum_].is_paired = true;
}

void AggregateSet::update_count_and_sum(const Batch& batch, Rows rows, States groups) const {
  if (!count_ || !sum_) return;
  const uint64_t* amounts = batch.columns[items_[*sum_].arg_columns[0]].as<uint64_t>();
  const size_t count_at = groups.offset + items_[*count_].offset;
  const size_t sum_at = groups.offset + items_[*sum_].offset;
#pragma GCC unroll 4
  for (const size_t row : rows) {
    const State group = groups.groups[row];
    ++*reinterpret_cast<uint64_t*>(group + count_at);
    Counter::add(*reinterpret_cast<uint64_t*>(group + sum_at), amounts[row]);
  }
}

std::span<const Column> AggregateSet::args_of(const Item& item, const Batch& batch) {
  args_.clear();
  for (const size_t column : item.arg_columns) args_.push_back(batch.columns[column]);
  return args_;
}

}  // namespace tq
