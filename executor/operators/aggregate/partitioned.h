// An `agg` with no window whose keys are divided by their hash among several tables, so that as many threads can update
// it at once. Each group notes the number of its first packet, by which the tables' rows are merged at the end.
#pragma once

#include "executor/spill/spiller.h"

namespace tq {

class PartitionedAggregate final : public Operator {
 public:
  PartitionedAggregate(const Node& node, const Demand& demand, Runtime& runtime, size_t count);

  size_t partitions() const override { return partitions_.size(); }
  // The input of a partition.
  Receiver& input(size_t partition) override { return partitions_[partition]; }

 private:
  struct Partition final : Receiver {
    Partition(PartitionedAggregate& owner, std::unique_ptr<Operator> table) : owner(owner), table(std::move(table)) {}
    void push(const Batch& batch) override { table->input(0).push(batch); }
    void advance(Stamp stamp) override;

    PartitionedAggregate& owner;
    std::unique_ptr<Operator> table;
    Stamp now;
  };

  SpillFile file_;
  std::optional<PartitionOutputs> outputs_;
  std::deque<Partition> partitions_;
};

}  // namespace tq
