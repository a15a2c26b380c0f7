// An operator's outgoing edge, and the two ways of filling it.
#pragma once

#include "executor/state/frame.h"
#include "plan/analysis.h"

namespace tq {

class Output final : public Receiver {
 public:
  explicit Output(Demand demand) : demand_(std::move(demand)) {}

  const Demand& demand() const { return demand_; }
  // Returns the receiver that it replaces.
  Receiver* connect(Receiver* receiver) { return std::exchange(receiver_, receiver); }
  // Whether anything downstream listens for this mark.
  bool wants(const Mark& mark) const {
    return (mark.kind == Mark::Kind::Close ? demand_.closes : demand_.holds).contains(mark.tag);
  }
  Stamp last() const { return last_; }

  void push(const Batch& batch) override;
  // Drops an advance that says nothing new, and completes the announcement of a new epoch.
  void advance(Stamp stamp) override;

 private:
  Demand demand_;
  Receiver* receiver_ = nullptr;
  Stamp last_;  // of anything sent
  Stamp advanced_;
};

// Sends the rows of an input batch on, where they are, with columns and marks added.
class Annotator {
 public:
  explicit Annotator(Output& output) : output_(output) {}

  // If set, called with rows that are about to be sent, to complete their columns.
  std::function<void(Rows)> before_send;
  // Between begin() and end(), marks go before the row that they name; at other times they are sent by end() alone.
  void begin(const Batch& input, std::span<const Column> columns, const WindowRuns* runs = nullptr);
  // All rows before `before` must be complete.
  void add_mark(const Mark& mark, size_t before);
  // A mark of the input, if it is wanted.
  void forward(const Mark& mark);
  void end();

 private:
  void send(size_t before);

  Output& output_;
  Batch batch_;
  std::vector<Mark> marks_;
};

// Builds new batches. The first columns of a row may repeat those of an input row.
class Emitter {
 public:
  Emitter(Output& output, const Exprs& columns) : output_(output), frame_(types_of(columns)) {}

  Frame& frame() { return frame_; }
  // Called when a batch is about to be sent, to fill in its columns; may narrow its rows.
  std::function<void(Batch&)> before_send;
  // Called once it has been.
  std::function<void()> after_send;

  // The first `count` columns of the rows added by repeat() come from `input`, until the next flush().
  void repeat_from(const Batch& input, size_t count) {
    input_ = &input;
    repeated_ = count;
  }
  Row repeat(Row row) {
    const Row added = add_row(input_->stamp(row), input_->sequence(row));
    sources_[added] = row;
    return added;
  }
  Row source_of(Row added) const { return sources_[added]; }

  Row add_row(Stamp stamp, Sequence sequence) {
    if (frame_.room() == 0 || frame_.epoch != stamp.epoch) flush();
    frame_.epoch = stamp.epoch;
    return frame_.add_row(stamp, sequence);
  }
  void add_mark(const Mark& mark);
  void forward(const Mark& mark);
  void flush();

 private:
  Output& output_;
  Frame frame_;
  const Batch* input_ = nullptr;
  size_t repeated_ = 0;
  std::array<Row, kBatchCapacity> sources_{};
};

}  // namespace tq
