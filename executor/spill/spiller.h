// Keeps a keyed operator exact when its state outgrows the budget.
//
// Until then it only passes batches on. After, the operator takes no new keys: their rows go to partitions on disk by
// the hash of the key, and its output is recorded instead of sent. At the end of input each partition is replayed
// through an operator of its own, which may spill in turn, and the recordings are merged back into the order in which
// one operator would have emitted them.
#pragma once

#include "executor/runtime/keyed_operator.h"
#include "executor/spill/spill_queue.h"

namespace tq {

class Spiller final : public Operator, private Receiver, private Diversion {
 public:
  // `level` is how often its keys have been divided already. Above 0, its rows come numbered.
  Spiller(std::unique_ptr<KeyedOperator> inner, const Node& node, Runtime& runtime, unsigned level = 0);

  Receiver& input(size_t) override { return *this; }
  void snapshot(Receiver& receiver) override;
  size_t peak_memory() const override { return peak_memory_; }
  size_t peak_entries() const override { return peak_entries_; }

 private:
  static constexpr unsigned kPartitionBits = 4;
  static constexpr size_t kPartitions = 1 << kPartitionBits;

  void push(const Batch& batch) override;
  void advance(Stamp stamp) override;
  void divert(const Batch& batch, Rows rows) override;
  size_t partition_of(uint64_t hash) const { return hash >> (level_ * kPartitionBits % 64) & (kPartitions - 1); }
  void start();
  void divert_mark(const Mark& mark);
  void finish();

  std::unique_ptr<KeyedOperator> inner_;
  unsigned level_;
  Stamp now_;
  size_t peak_memory_ = 0;
  size_t peak_entries_ = 0;
  KeyBatch keys_;

  SpillFile input_file_;
  SpillFile output_file_;
  std::deque<SpillQueue> partitions_;
  std::deque<SpillQueue> recordings_;
  KeyedOperator::Maker make_replacement_;
  uint64_t next_cause_ = uint64_t{1} << 62;  // above any number that the operator has given
  std::vector<Sequence> sequences_;
  std::vector<Mark> marks_;
};

}  // namespace tq
