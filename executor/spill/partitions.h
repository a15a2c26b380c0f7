// Rows divided among queues on disk by the hash of their keys.
#pragma once

#include "executor/spill/spill_queue.h"

namespace tq {

class Partitions {
 public:
  static constexpr unsigned kBits = 4;
  static constexpr size_t kCount = 1 << kBits;
  // A table uses the top half of a hash. Below this many divisions, each has bits of its own in the other half.
  static constexpr unsigned kMostLevels = 32 / kBits;

  // `level` is how often these keys have been divided already.
  Partitions(const std::vector<Type>& types, const QueueStore& store, unsigned level) : shift_(level * kBits % 64) {
    for (size_t i = 0; i < kCount; ++i) queues_.emplace_back(types, store);
  }

  SpillQueue& operator[](size_t index) { return queues_[index]; }
  SpillQueue& of(uint64_t hash) { return queues_[index_of(hash)]; }

  // `hashes` are by row.
  void add_rows(const Batch& batch, Rows rows, const uint64_t* hashes) {
    std::array<std::array<Row, kBatchCapacity>, kCount> split;
    std::array<size_t, kCount> counts{};
    for (const Row row : rows) {
      const size_t index = index_of(hashes[row]);
      split[index][counts[index]++] = row;
    }
    for (size_t i = 0; i < kCount; ++i) queues_[i].add_rows(batch, {split[i].data(), counts[i]});
  }
  void add_mark(const Mark& mark) {
    for (SpillQueue& queue : queues_) queue.add_mark(mark);
  }
  void advance(Stamp stamp) {
    for (SpillQueue& queue : queues_) queue.advance(stamp);
  }

 private:
  size_t index_of(uint64_t hash) const { return hash >> shift_ & (kCount - 1); }

  unsigned shift_;
  std::deque<SpillQueue> queues_;
};

}  // namespace tq
