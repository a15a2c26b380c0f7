// A batch that owns its columns: the unit in which rows are built, queued and spilled.
#pragma once

#include "executor/runtime/batch.h"

namespace tq {

// A batch that an operator builds has fewer rows if they are so wide as to take more than this.
constexpr size_t kLargestBuiltBatch = 4 << 20;

class Frame {
 public:
  // It holds a whole batch, or as many rows as fit in about `bytes`.
  explicit Frame(const std::vector<Type>& types, size_t bytes = kLargestBuiltBatch);

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0 && marks_.empty(); }
  size_t room() const { return capacity_ - size_; }
  bool is_full() const;
  size_t memory() const;
  // Whether its cells point to bytes that it has copied.
  bool owns_bytes() const { return owned_bytes_ > 0; }

  // Adds a row whose cells the caller then sets, and returns its number.
  Row add_row(Stamp stamp, Sequence sequence = {}) {
    clocks[size_] = stamp.clock;
    ordinals[size_] = stamp.ordinal;
    sequences[size_] = sequence;
    return static_cast<Row>(size_++);
  }
  void add_mark(const Mark& mark) { marks_.emplace_back(mark).before = static_cast<uint32_t>(size_); }
  // Adds rows of `batch`, whose first columns are those of this frame, with copies of all that they point to, except
  // within `lasting`. Returns how many fitted.
  size_t append(const Batch& batch, Rows rows, Bytes lasting = {});

  // Valid until the frame changes.
  Batch view();
  Stamp stamp(size_t row) const { return {epoch, clocks[row], ordinals[row]}; }
  std::span<Mark> marks() { return marks_; }
  void clear();

  void save(std::string& out);
  // The frame borrows from `in`.
  void load(Bytes in);

  std::vector<ColumnBuffer> columns;
  uint64_t epoch = 0;
  std::unique_ptr<int64_t[]> clocks;
  std::unique_ptr<uint64_t[]> ordinals;
  std::unique_ptr<Sequence[]> sequences;
  Stamp watermark;  // the last advance that was seen after these rows, in their epoch
  bool ends_epoch = false;
  Arena arena;

 private:
  void own_bytes(size_t first_row, Bytes lasting);

  size_t capacity_;
  size_t most_owned_bytes_;
  size_t size_ = 0;
  size_t owned_bytes_ = 0;
  std::vector<Mark> marks_;
  std::vector<Column> views_;
};

std::vector<Type> types_of(std::span<const Expr> columns);

// About the most that the values of one batch may point to, since the operators that get it may copy them all.
constexpr size_t kBatchBytes = 256 << 10;

// Sends a batch on in parts that keep to that.
void in_small_batches(const Batch& batch, const std::function<void(const Batch&)>& send);

}  // namespace tq
