// Where rows enter a partition of a division, and where they leave all the partitions as one stream again.
#pragma once

#include "executor/runtime/operator.h"
#include "executor/spill/merge.h"

namespace tq {

// Passes on one partition's rows, and every mark. It numbers them as every other partition's entrance does.
class Entrance final : public Receiver {
 public:
  // If the batches have no `shares`, they hold only this partition's rows already, and only marks are numbered.
  Entrance(Receiver& next, Partition partition) : next_(next), partition_(partition) {}

  void push(const Batch& input) override;
  void advance(Stamp stamp) override { next_.advance(stamp); }

 private:
  Receiver& next_;
  const Partition partition_;
  uint64_t events_ = 1;
  std::array<Row, kBatchCapacity> rows_{};
  std::array<Sequence, kBatchCapacity> sequences_{};
  std::vector<Mark> marks_;
};

// Gives rows that have one cause the numbers that follow it, which an entrance has left free.
class Renumberer final : public Receiver {
 public:
  explicit Renumberer(Receiver& next) : next_(next) {}

  void push(const Batch& input) override;
  void advance(Stamp stamp) override { next_.advance(stamp); }

 private:
  Receiver& next_;
  uint64_t last_ = 0;
  std::array<Sequence, kBatchCapacity> sequences_{};
};

// A queue that one thread writes while another reads it.
struct SharedQueue {
  SharedQueue(const std::vector<Type>& types, Runtime& runtime);

  Heap heap;
  SpillFile file;
  SpillQueue queue;
};

// Takes a partition's rows from the thread that makes them to the one that runs the partition.
class Handover final : public Receiver {
 public:
  // Unless it `queues`, it passes everything straight on. That may change only when nothing waits.
  Handover(Receiver& next, const Reads& reads, const bool& queues, Runtime& runtime)
      : next_(next), queues_(queues), waiting_(types_of(reads.columns), runtime) {
    waiting_.queue.may_borrow_block = true;
  }

  void push(const Batch& batch) override { queues_ ? waiting_.queue.push(batch) : next_.push(batch); }
  void advance(Stamp stamp) override { queues_ ? waiting_.queue.advance(stamp) : next_.advance(stamp); }
  void drain() { waiting_.queue.replay(next_); }

 private:
  Receiver& next_;
  const bool& queues_;
  SharedQueue waiting_;
};

// Queues what each partition has for one input of an operator outside the division, and merges it.
class Exit final : private Receiver {
 public:
  Exit(Receiver& next, const Reads& reads, size_t partitions, const Merger::Tags& tags, Runtime& runtime);

  // The columns that its inputs take.
  const Reads& reads() const { return columns_; }
  // Each may be written by a thread of its own, during a merge too.
  Receiver& input(size_t partition) { return inputs_[partition].queue; }
  // Sends on whatever can no longer have anything put before it.
  void merge() { merge_.pump(output_); }

 private:
  static std::vector<SpillQueue*> add_inputs(std::deque<SharedQueue>& inputs, const std::vector<Type>& types,
                                             size_t count, Runtime& runtime);
  void push(const Batch& merged) override;
  void advance(Stamp stamp) override { next_.advance(stamp); }

  Receiver& next_;
  const Reads& reads_;
  Reads columns_;
  std::deque<SharedQueue> inputs_;
  Merger merge_;
  Output output_{{}};
  KeyBatch keys_;
};

}  // namespace tq
