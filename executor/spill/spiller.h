// Keeps a keyed operator exact when its state outgrows the budget.
//
// Until then it only passes batches on. After, the operator takes no new keys, and gives up the groups that might go on
// growing. Those, and the rows of all the keys that it does not have, go to partitions on disk by the hash of the key,
// and its output is stored instead of sent. At the end of input each partition is replayed through an operator of its
// own, which may spill in turn, and the outputs are merged back into the order in which one operator would have emitted
// them. For that, the events of the input are numbered, and each event of an output names the one that caused it.
#pragma once

#include "executor/runtime/keyed_operator.h"
#include "executor/spill/merge.h"
#include "executor/spill/partitions.h"

namespace tq {

class Spiller final : public Operator, private Receiver, private SpillTarget {
 public:
  // The operators of tail_of(), connected, and the region before each. They are divided with the operator, so that only
  // the last one's rows need be stored and merged.
  struct Tail {
    std::vector<std::unique_ptr<KeyedOperator>> operators;
    std::vector<std::unique_ptr<Receiver>> regions;
  };
  // Gets the columns that the operator emits.
  using TailMaker = std::function<Tail(const Exprs&)>;

  // `level` is how often its keys have been divided already. Above 0, its rows come numbered.
  Spiller(std::unique_ptr<KeyedOperator> inner, const Node& node, Runtime& runtime, unsigned level = 0,
          const TailMaker& make_tail = {});

  Receiver& input(size_t) override { return *this; }
  void snapshot(Receiver& receiver) override;
  size_t peak_memory() const override { return peak_memory_; }
  size_t peak_entries() const override { return peak_entries_; }

 private:
  Spiller(std::unique_ptr<KeyedOperator>& inner, Tail tail, const Node& node, Runtime& runtime, unsigned level);

  KeyedOperator& last() { return tail_.operators.empty() ? *inner_ : *tail_.operators.back(); }
  void push(const Batch& batch) override;
  void advance(Stamp stamp) override;
  uint64_t hash_of(const uint64_t* key) const override;
  void add_rows(const Batch& batch, Rows rows, const uint64_t* hashes) override;
  void add_group(Bytes saved, uint64_t hash) override;
  void start();
  void number(Batch& batch);
  void divert(const Mark& mark);
  void replay(size_t partition);
  void finish();

  std::unique_ptr<KeyedOperator> inner_;
  Tail tail_;
  TailMaker make_tail_;
  unsigned level_;
  Stamp now_;
  size_t peak_memory_ = 0;
  size_t peak_entries_ = 0;
  KeyBatch keys_;

  SpillFile input_file_;
  SpillFile output_file_;
  std::optional<Partitions> rows_;
  std::optional<Partitions> groups_;  // as they were saved, in one column of bytes
  std::optional<PartitionOutputs> outputs_;
  bool divides_by_window_ = false;
  Stamp started_;
  int64_t held_at_start_ = kForever;
  KeyedOperator::Maker make_replacement_;
  uint64_t next_cause_ = 1;  // above any number that the operator has given, which is at most one for each row
  std::vector<Sequence> sequences_;
  std::vector<Mark> marks_;
};

}  // namespace tq
