// A queue of rows and marks that can spill. It is written as a Receiver, and read an event at a time.
#pragma once

#include <deque>
#include <mutex>

#include "base/spill_file.h"
#include "executor/runtime/memory_policy.h"
#include "executor/state/frame.h"

namespace tq {

// What the queues of one operator share.
struct QueueStore {
  Heap& heap;
  const MemoryPolicy& memory;
  SpillFile* file;  // null if they must stay in memory
};

class SpillQueue : public Receiver {
 public:
  // When its full frames go to the store's file. One that always spills is not read until it has been written.
  // A shared one may be written by push() and advance() on one thread while another reads it.
  enum class Spills : uint8_t { Always, WhenShort, WhenShortAndShared };

  // What the reader comes to next.
  struct Head {
    enum Kind : uint8_t {
      kRow,
      kMark,
      kFrameEnd,  // the reader must be done with the frame's rows, and pop it
      kEpochEnd,  // the same, and its stamp is the last of its epoch
      kNothing,   // nothing earlier than its stamp will be written
    };
    Kind kind;
    Stamp stamp;
    Frame* frame;
  };

  SpillQueue(std::vector<Type> types, const QueueStore& store, Spills spills = Spills::Always);
  SpillQueue(const SpillQueue&) = delete;
  SpillQueue& operator=(const SpillQueue&) = delete;
  ~SpillQueue() override;

  void push(const Batch& batch) override;
  void advance(Stamp stamp) override;
  void add_rows(const Batch& batch, Rows rows);
  void add_mark(const Mark& mark);
  Stamp watermark() const { return watermark_; }
  // What it has of the budget, and whether it is long enough to have a full frame that is not being read.
  size_t memory() const { return charged_; }
  bool is_long() const { return !sealed_.empty(); }

  Head head() {
    Stamp watermark;
    Frame* frame = head_ ? head_.get() : front(watermark);
    if (!frame) return {Head::kNothing, watermark, nullptr};
    const std::span<Mark> marks = frame->marks();
    if (next_mark < marks.size() && marks[next_mark].before <= next_row)
      return {Head::kMark, marks[next_mark].stamp, frame};
    if (next_row < frame->size()) return {Head::kRow, frame->stamp(next_row), frame};
    return {frame->ends_epoch ? Head::kEpochEnd : Head::kFrameEnd, frame->watermark, frame};
  }
  // Drops the front frame.
  void pop_frame();
  // Sends all that is left, then the last advance.
  void replay(Receiver& receiver);

  // Its rows are all read before the chunk that caused them is released, so the input's bytes need no copy.
  bool may_borrow_block = false;

  // The reader's place in the front frame.
  size_t next_row = 0;
  size_t next_mark = 0;

 private:
  struct Sealed {
    std::unique_ptr<Frame> frame;  // null if on disk
    SpillFile::Block block;
  };

  // Also gives the watermark as it was at that moment.
  Frame* front(Stamp& watermark);
  std::unique_lock<std::mutex> lock_if_shared();
  void move_watermark(Stamp stamp);
  Frame& tail();
  std::unique_ptr<Frame> new_frame();
  void end_frame();
  void settle_charge();

  std::vector<Type> types_;
  QueueStore store_;
  Spills spills_;
  std::mutex mutex_;
  std::unique_ptr<Frame> head_;
  std::string head_bytes_;
  std::pmr::deque<Sealed> sealed_;
  std::unique_ptr<Frame> tail_;
  std::unique_ptr<Frame> spare_;
  Stamp watermark_;
  size_t sealed_memory_ = 0;
  size_t charged_ = 0;
};

// Sends rows of several frames, picked one by one, as batches.
class Interleaver {
 public:
  Interleaver(const std::vector<Type>& types, std::function<void(const Batch&)> send)
      : out_(types), send_(std::move(send)) {}

  // `frame` must stay as it is until the next flush().
  void add_row(Frame& frame, size_t row, Stamp stamp, Sequence sequence) {
    if (out_.epoch != stamp.epoch || out_.room() == 0) flush();
    out_.epoch = stamp.epoch;
    picks_[out_.add_row(stamp, sequence)] = {frame.columns.data(), row};
  }
  void add_mark(const Mark& mark) {
    if (out_.epoch != mark.stamp.epoch || out_.is_full()) flush();
    out_.epoch = mark.stamp.epoch;
    out_.add_mark(mark);
  }
  void flush();

 private:
  struct Pick {
    ColumnBuffer* columns;
    size_t row;
  };

  Frame out_;
  std::function<void(const Batch&)> send_;
  std::array<Pick, kBatchCapacity> picks_{};
};

}  // namespace tq
