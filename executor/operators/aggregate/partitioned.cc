#include "executor/operators/aggregate/partitioned.h"

#include "executor/spill/merge.h"

namespace tq {

PartitionedAggregate::PartitionedAggregate(const Node& node, const Demand& demand, Runtime& runtime, size_t count)
    : Operator(node, demand, runtime), file_(runtime.options.temp_dir, runtime.report) {
  for (size_t i = 0; i < count; ++i) {
    partitions_.emplace_back(
        *this, std::make_unique<Spiller>(make_aggregate(node, {demand.columns}, runtime, true), node, runtime, 1));
  }
  reads_ = {partitions_[0].table->reads(0)};
  emits_ = partitions_[0].table->emits();
}

// A table emits nothing before the end, which one thread brings to each in turn. So only that is shared.
void PartitionedAggregate::Partition::advance(Stamp stamp) {
  if (!stamp.is_end()) {
    now = stamp;
    return;
  }
  SpillQueue& recording = owner.recordings_.emplace_back(types_of(owner.emits_), owner.heap_, &owner.file_,
                                                   [&runtime = owner.runtime_] { return runtime.queues_spill(); });
  table->output().connect(&recording);
  table->input(0).advance(now);
  table->input(0).advance(stamp);
  table.reset();
  if (owner.recordings_.size() == owner.partitions_.size())
    merge_recordings(owner.recordings_, owner.emits_, owner.output_);
}

}  // namespace tq
