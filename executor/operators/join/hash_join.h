// The part of a join that goes by key: it keeps the second input's records, and matches the first's rows with them.
//
// Each row says which records it can meet, so a record may be added well before the rows that do not see it. When the
// records outgrow the budget, `spill` divides them and all later rows of both inputs among partitions by key. At the
// end each partition is joined alone, and the outputs are merged in the order of the first input. Records that no key
// divides are paged instead.
#pragma once

#include "executor/operators/join/matcher.h"
#include "executor/spill/merge.h"
#include "executor/spill/partitions.h"

namespace tq {

class HashJoin {
 public:
  // `level` is how often its keys have been divided already. Above 0, the first input's rows come numbered.
  HashJoin(const JoinShape& shape, Output& output, Runtime& runtime, unsigned level = 0);

  // Both take batches with the columns that the schedule adds.
  void add(const Batch& second);
  void match(const Batch& first);
  // No later row of the first input has a lower floor in this epoch.
  void expire(int64_t floor);
  // Returns false if some are on disk, where rows wait for them.
  bool forget_records();
  // Of the output.
  void advance(Stamp stamp);
  size_t peak_memory() const { return peak_memory_; }

 private:
  // What holds the records, in a heap of its own so that all its memory goes when it spills.
  struct Memory {
    Memory(const JoinShape& shape, Budget& budget) : heap(budget, shape.node.label), index(shape, heap) {}
    Heap heap;
    JoinIndex index;
  };

  void enter_epoch(uint64_t epoch);
  bool make_room(size_t count);
  Candidates candidates_of(const Batch& batch, Row row, std::pmr::memory_resource& scratch, size_t& copied);
  void start_spilling();
  void divert_first(Batch batch);
  void replay(SpillQueue& first, SpillQueue& second);

  const JoinShape& shape_;
  Output& output_;
  Runtime& runtime_;
  const unsigned level_;
  std::array<JoinKeys, 2> keys_;
  std::optional<Memory> memory_;
  JoinMatcher matcher_;
  uint64_t epoch_ = 0;
  bool is_complete_ = false;
  size_t peak_memory_ = 0;
  std::array<JoinIndex::Records, kBatchCapacity> found_;
  std::array<Candidates, kBatchCapacity> candidates_;

  Heap spill_heap_;
  SpillFile file_;
  std::array<std::optional<Partitions>, 2> partitions_;  // of each input
  std::optional<PartitionOutputs> outputs_;
  SpillQueue* marks_ = nullptr;  // the first of the outputs
  uint64_t next_cause_ = 1;
};

}  // namespace tq
