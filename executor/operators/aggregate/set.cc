#include "executor/operators/aggregate/set.h"

#include "types/counter.h"

namespace tq {

AggregateSet::AggregateSet(const Node& node, const Demand& demand, Reads& reads, Exprs& emits, Input input,
                           const std::function<size_t(const Aggregate&)>& state_size) {
  for (const AggregateCall& call : node.aggregates) {
    if (!demand.columns.contains(call.output)) continue;
    const Aggregate& aggregate = *call.overload.aggregate;
    if (aggregate.uses_heap()) using_heap_.push_back(items_.size());
    const bool reads_state = input == Input::States;
    Item& item =
        items_.emplace_back(Item{&call, &aggregate, size_, reads.add(reads_state ? Exprs{call.output} : call.args)});
    if (call.condition && !reads_state) item.condition_column = reads.add(call.condition);
    size_ += round_up(state_size(aggregate), 8);
    grows_ |= call.overload.grows;
    has_borrowing_result_ |= call.output->type->borrows();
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

void AggregateSet::in_parts(Batch batch, Arena& arena, const std::function<void(Rows)>& compute,
                            const std::function<void(const Batch&)>& send) const {
  const size_t step = has_borrowing_result_ ? 8 : kBatchCapacity;
  arena.clear();
  for (size_t done = 0; done < batch.rows.size();) {
    const Rows rows = batch.rows.subspan(done, std::min(step, batch.rows.size() - done));
    compute(rows);
    done += rows.size();
    if (arena.reserved() <= kBatchBytes) continue;
    send(batch.take_front(std::exchange(done, 0)));
    arena.clear();
  }
  send(batch);
}

std::span<const Column> AggregateSet::args_of(const Item& item, const Batch& batch) {
  args_.clear();
  for (const size_t column : item.arg_columns) args_.push_back(batch.columns[column]);
  return args_;
}

}  // namespace tq
