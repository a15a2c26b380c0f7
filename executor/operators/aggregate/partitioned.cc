#include "executor/operators/aggregate/partitioned.h"

namespace tq {

PartitionedAggregate::PartitionedAggregate(const Node& node, const Demand& demand, Runtime& runtime, size_t count)
    : Operator(node, demand, runtime), file_(runtime.options.temp_dir, runtime.report) {
  for (size_t i = 0; i < count; ++i) {
    partitions_.emplace_back(
        *this, std::make_unique<Spiller>(make_aggregate(node, {demand.columns}, runtime, true), node, runtime, 1));
  }
  reads_ = {partitions_[0].table->reads(0)};
  emits_ = partitions_[0].table->emits();
  outputs_.emplace(emits_, QueueStore{heap_, runtime.memory, &file_});
}

// A table emits nothing before the end, which one thread brings to each in turn. So only that is shared.
void PartitionedAggregate::Partition::advance(Stamp stamp) {
  if (!stamp.is_end()) {
    now = stamp;
    return;
  }
  table->output().connect(&owner.outputs_->add(SpillQueue::Spills::WhenShort));
  table->input(0).advance(now);
  table->input(0).advance(stamp);
  table.reset();
  if (owner.outputs_->size() == owner.partitions_.size()) owner.outputs_->merge(owner.output_);
}

}  // namespace tq
