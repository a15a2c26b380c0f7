// A queue of rows and marks that can spill. It is written as a Receiver, and read an event at a time.
#pragma once

#include <deque>

#include "base/heap.h"
#include "base/spill_file.h"
#include "executor/state/frame.h"

namespace tq {

class SpillQueue final : public Receiver {
 public:
  // Full frames go to `file`, if there is one, whenever `should_spill` says so; always, if that is empty.
  SpillQueue(std::vector<Type> types, Heap& heap, SpillFile* file, std::function<bool()> should_spill = {});
  SpillQueue(const SpillQueue&) = delete;
  SpillQueue& operator=(const SpillQueue&) = delete;
  ~SpillQueue() override;

  void push(const Batch& batch) override;
  void advance(Stamp stamp) override;
  void add_rows(const Batch& batch, Rows rows);
  void add_mark(const Mark& mark);
  // Ends the frame being written, and frees what only writing needs.
  void seal();
  Stamp watermark() const { return watermark_; }

  // The frame that holds the next event, or null. It may have no events left: see pop_frame().
  Frame* front();
  // Drops the front frame, all of whose events have been read.
  void pop_frame();
  // Sends all that is left, then the last advance.
  void replay(Receiver& receiver);

  // The reader's place in the front frame.
  size_t next_row = 0;
  size_t next_mark = 0;
  bool has_event(Frame& frame) const { return next_row < frame.size() || next_mark < frame.marks().size(); }
  // The next event, if it is a mark.
  Mark* mark_ahead(Frame& frame) const {
    const std::span<Mark> marks = frame.marks();
    return next_mark < marks.size() && marks[next_mark].before <= next_row ? &marks[next_mark] : nullptr;
  }

 private:
  struct Sealed {
    std::unique_ptr<Frame> frame;  // null if on disk
    SpillFile::Block block;
  };

  Frame& tail();
  void end_frame();
  void settle_charge();

  std::vector<Type> types_;
  Heap& heap_;
  SpillFile* file_;
  std::function<bool()> should_spill_;
  std::unique_ptr<Frame> head_;
  std::string head_bytes_;
  std::pmr::deque<Sealed> sealed_;
  std::unique_ptr<Frame> tail_;
  std::unique_ptr<Frame> spare_;
  Stamp watermark_;
  size_t frame_bytes_;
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
  void add_mark(const Mark& mark);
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
