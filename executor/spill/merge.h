// The outputs of the operators among which one operator's keys were divided, merged back into the order in which it
// would have emitted them: by stamp, and then by sequence.
#pragma once

#include "executor/runtime/output.h"
#include "executor/spill/spill_queue.h"
#include "executor/state/tournament.h"

namespace tq {

class Merger {
 public:
  struct Tags {
    Expr own_hold = nullptr;  // each queue tells of its own windows, and the merge gives the lowest
    int64_t held = kForever;  // the hold that the first was under when it began to write
    uint64_t epoch = 0;       // in which that was
    ExprSet common;           // every queue has the marks of these tags, and the merge gives them once
  };

  Merger(const std::vector<Type>& types, std::vector<SpillQueue*> queues, const Tags& tags);

  // Sends all that no queue can still put anything before. Once every queue has ended, that ends `output`.
  void pump(Output& output);

 private:
  // The place in the merged order of a queue's next event. The end of a frame is an event too: its watermark.
  struct Key {
    Stamp stamp;
    Sequence sequence;

    // Which of two clocks is earlier cannot be predicted, but that they differ can.
    bool operator<(const Key& other) const {
      if (stamp.epoch == other.stamp.epoch && stamp.clock != other.stamp.clock) [[likely]]
        return stamp.clock < other.stamp.clock;
      return std::tie(stamp, sequence) < std::tie(other.stamp, other.sequence);
    }
  };

  void look_ahead(size_t index);
  void add_mark(size_t index, Mark mark);

  std::vector<SpillQueue*> queues_;
  std::vector<SpillQueue::Head> heads_;
  Tournament<Key> order_;
  Output* output_ = nullptr;
  Interleaver merged_;
  Tags tags_;  // with the lowest hold now, and its epoch
  std::vector<int64_t> holds_;
};

// Queues on disk that are written one after another, and then merged.
class PartitionOutputs {
 public:
  // If they emit holds under `own_hold`, each tells of its own windows, and the merge gives the lowest.
  PartitionOutputs(const Exprs& columns, const QueueStore& store, Expr own_hold = nullptr)
      : types_(types_of(columns)), store_(store), own_hold_(own_hold) {}

  // Takes the output of one more operator.
  SpillQueue& add() { return outputs_.emplace_back(types_, store_); }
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
