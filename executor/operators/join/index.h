// The records of a join's second input that are still in range, by key and then by time; or, for a range of rows,
// by arrival.
#pragma once

#include <deque>
#include <set>

#include "executor/operators/join/shape.h"
#include "executor/state/heap_queue.h"
#include "executor/state/key_table.h"
#include "executor/state/row_layout.h"

namespace tq {

// The packed keys of one input of a join. For a prefix join the last is a net; the first input has an address there.
class JoinKeys {
 public:
  JoinKeys(const JoinShape& shape, size_t port);

  // Packs the keys, and returns the rows in which none is null. An address is packed as its net of `prefix_bits`.
  Rows encode(const Batch& batch, uint64_t prefix_bits = 0);
  const KeyBatch& batch() const { return packed_; }
  const Column& last_key() const { return columns_.back(); }

 private:
  const KeyLayout& layout_;
  const std::vector<size_t>& places_;
  std::optional<ColumnBuffer> nets_;
  std::vector<Column> columns_;
  std::array<Row, kBatchCapacity> rows_{};
  KeyBatch packed_;
};

class JoinIndex {
 public:
  struct Record {
    int64_t time;
    int64_t number;  // in order of arrival
    uint8_t* row;
  };
  using Records = std::span<const Record>;

  JoinIndex(const JoinShape& shape, Heap& heap);

  size_t key_count() const { return table_.size(); }
  // What it uses of the heap, and what adding so many records might take beyond their rows.
  size_t occupied() const { return heap_.live() - table_.unused_bytes(); }
  size_t growth_for(size_t count) const { return table_.growth_for(count); }
  // The records of each key from this number on arrived in order of time.
  int64_t in_order_from() const { return in_order_from_; }

  // `keys` has packed those of the rows, which are not null.
  void add(const Batch& batch, Rows rows, const JoinKeys& keys);
  // For a range that waits for the whole input: puts the records in order of time.
  void complete();
  // Drops the oldest records for as long as their time, or for a range of rows their number, is below `floor`.
  void expire(int64_t floor);
  // Drops the oldest quarter of the records, and returns how many.
  size_t evict();
  // Shows each key's entry and records.
  void for_each(const std::function<void(Entry, Records)>& visitor) const;

  // Sets `found[row]` to the records that have each row's key. They may lie in `scratch`.
  void find(JoinKeys& keys, const Batch& batch, Records* found, std::pmr::memory_resource& scratch);

 private:
  using Bucket = HeapQueue<Record>;
  struct Arrival {
    int64_t position;  // its time or its number, whichever the range goes by
    Entry bucket;
  };

  Bucket& bucket(Entry entry) const { return *reinterpret_cast<Bucket*>(entry + shape_.key_layout.words() * 8); }
  void fetch_oldest() const;
  void drop_oldest();

  const JoinShape& shape_;
  Heap& heap_;
  KeyTable table_;
  std::pmr::deque<Arrival> arrivals_;  // only if records expire
  int64_t in_order_from_ = 0;
  std::set<uint64_t> prefix_lengths_;
  std::array<Entry, kBatchCapacity> entries_{};
  std::array<Row, kBatchCapacity> missing_{};
};

}  // namespace tq
