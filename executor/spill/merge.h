// The outputs of the operators among which one operator's keys were divided, merged back into the order in which it
// would have emitted them: by stamp, and then by sequence.
#pragma once

#include "executor/runtime/output.h"
#include "executor/spill/spill_queue.h"

namespace tq {

class PartitionOutputs {
 public:
  // If they emit holds under `own_hold`, each tells of its own windows, and the merge gives the lowest.
  PartitionOutputs(const Exprs& columns, const QueueStore& store, Expr own_hold = nullptr)
      : types_(types_of(columns)), store_(store), own_hold_(own_hold) {}

  // Takes the output of one more operator.
  SpillQueue& add(SpillQueue::Spills spills = SpillQueue::Spills::Always) {
    return outputs_.emplace_back(types_, store_, spills);
  }
  size_t size() const { return outputs_.size(); }
  // Each has ended. `held` is the hold that the first was under when it began to write here, in the epoch of `output`.
  // Ends `output` too.
  void merge(Output& output, int64_t held = kForever);

 private:
  std::vector<Type> types_;
  QueueStore store_;
  Expr own_hold_;
  std::deque<SpillQueue> outputs_;
};

}  // namespace tq
