// The records of a join's second input that are still in range, by key and then by time; or, for a range of rows,
// by arrival.
#pragma once

#include <deque>

#include "executor/runtime/operator.h"
#include "executor/state/heap_queue.h"
#include "executor/state/key_table.h"
#include "executor/state/row_layout.h"

namespace tq {

// The packed keys of one input of a join. For a prefix join the last is a net; the first input has an address there.
class JoinKeys {
 public:
  JoinKeys(const Node& join, size_t port, Reads& reads);

  const KeyLayout& layout() const { return layout_; }
  // Packs the keys, and returns the rows in which none is null. An address is packed as its net of `prefix_bits`.
  Rows encode(const Batch& batch, uint64_t prefix_bits = 0);
  const KeyBatch& batch() const { return packed_; }
  const Column& last_key() const { return columns_.back(); }

 private:
  KeyLayout layout_;
  std::vector<size_t> places_;
  std::optional<ColumnBuffer> nets_;
  std::vector<Column> columns_;
  std::array<Row, kBatchCapacity> rows_{};
  KeyBatch packed_;
};

class JoinIndex {
 public:
  struct Record {
    uint64_t epoch;  // 0 if the range outlasts a restart of the clock
    int64_t time;
    uint64_t number;  // in order of arrival
    uint8_t* row;

    std::pair<uint64_t, int64_t> moment() const { return {epoch, time}; }
  };
  using Records = std::span<const Record>;

  // It stores the first `stored` columns that it reads.
  JoinIndex(const Node& join, Reads& reads, size_t stored, Heap& heap);

  const RowLayout& row_layout() const { return row_layout_; }
  uint64_t arrived() const { return arrived_; }
  // The records from this number on arrived in order of time.
  uint64_t in_order_from() const { return in_order_from_; }
  void add(const Batch& batch, Rows rows);
  // For a range that waits for the whole input: puts the records in order of time.
  void complete();

  // How many records came before `stamp`, which must not go back from call to call.
  uint64_t arrived_before(Stamp stamp);
  // Drops the oldest records for as long as `is_gone(epoch, time, number)` holds.
  template <class Predicate>
  void expire(Predicate is_gone) {
    for (; !arrivals_.empty() && is_gone(arrivals_[0].epoch, arrivals_[0].time, first_kept_); ++first_kept_)
      drop_oldest();
  }

  // Sets `found[row]` to the records that have each row's key.
  void find(JoinKeys& keys, const Batch& batch, Records* found, Arena& arena);

 private:
  using Bucket = HeapQueue<Record>;
  struct Arrival {
    Stamp stamp;
    uint64_t epoch;
    int64_t time;
    Entry bucket;  // null if its key was
  };

  Bucket& bucket(Entry entry) const { return *reinterpret_cast<Bucket*>(entry + keys_.layout().words() * 8); }
  void fetch_oldest() const;
  void drop_oldest();

  const JoinSpec spec_;
  const bool expires_;
  Heap& heap_;
  RowLayout row_layout_;
  JoinKeys keys_;
  std::optional<size_t> ts_column_;
  KeyTable table_;
  std::pmr::deque<Arrival> arrivals_;
  uint64_t arrived_ = 0;
  uint64_t in_order_from_ = 0;
  int64_t last_time_ = kLongAgo;
  uint64_t first_kept_ = 0;
  uint64_t counted_ = 0;
  std::set<uint64_t> prefix_lengths_;
  std::array<Entry, kBatchCapacity> entries_{};
  std::array<Row, kBatchCapacity> missing_{};
};

// Whether the first input waits until the second has ended.
inline bool waits_for_end(const JoinSpec& spec) {
  return spec.range == JoinRange::All || spec.range == JoinRange::Table || spec.shift == kForever;
}

}  // namespace tq
