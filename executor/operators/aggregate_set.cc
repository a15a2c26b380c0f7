#include "executor/operators/aggregate_set.h"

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
  }
}

std::span<const Column> AggregateSet::args_of(const Item& item, const Batch& batch) {
  args_.clear();
  for (const size_t column : item.arg_columns) args_.push_back(batch.columns[column]);
  return args_;
}

}  // namespace tq
