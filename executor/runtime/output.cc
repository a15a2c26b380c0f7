#include "executor/runtime/output.h"

#include <cassert>

namespace tq {
namespace {

[[maybe_unused]] bool is_in_order(const Batch& batch, Stamp last) {
  bool holds = true;
  const auto see = [&](Stamp stamp) { holds &= stamp.epoch == batch.epoch && std::exchange(last, stamp) <= stamp; };
  in_stream_order(
      batch, [&](Rows rows) { std::ranges::for_each(rows, [&](Row row) { see(batch.stamp(row)); }); },
      [&](const Mark& mark) { see(mark.stamp); });
  return holds;
}

}  // namespace

void Output::push(const Batch& batch) {
  if (batch.empty()) return;
  if (batch.epoch != last_.epoch) advance({batch.epoch});
  assert(is_in_order(batch, last_));
  if (!batch.rows.empty()) last_ = std::max(last_, batch.stamp(batch.rows.back()));
  if (!batch.marks.empty()) last_ = std::max(last_, batch.marks.back().stamp);
  receiver_->push(batch);
}

void Output::advance(Stamp stamp) {
  if (stamp <= advanced_) return;
  if (stamp.epoch != last_.epoch && last_ > advanced_) receiver_->advance(last_);
  advanced_ = stamp;
  last_ = std::max(last_, stamp);
  receiver_->advance(stamp);
}

void Annotator::begin(const Batch& input, std::span<const Column> columns, const WindowRuns* runs) {
  end();
  batch_ = input;
  batch_.columns = columns;
  batch_.keys = nullptr;
  batch_.runs = runs;
}

void Annotator::add_mark(const Mark& mark, size_t before) {
  if (marks_.size() >= kBatchCapacity) send(before);
  marks_.emplace_back(mark).before = static_cast<uint32_t>(before);
}

void Annotator::forward(const Mark& mark) {
  if (output_.wants(mark)) add_mark(mark, mark.before);
}

void Annotator::send(size_t before) {
  const Rows rest = batch_.rows;
  const size_t count = std::ranges::lower_bound(rest, before) - rest.begin();
  Batch part = batch_;
  part.rows = rest.first(count);
  part.marks = marks_;
  if (!marks_.empty()) part.epoch = marks_[0].stamp.epoch;
  if (before_send && count) before_send(part.rows);
  output_.push(part);
  marks_.clear();
  batch_.rows = rest.subspan(count);
}

void Annotator::end() {
  send(kBatchCapacity);
  batch_ = {};
}

void Emitter::add_mark(const Mark& mark) {
  if (frame_.marks().size() >= kBatchCapacity || frame_.epoch != mark.stamp.epoch) flush();
  frame_.epoch = mark.stamp.epoch;
  frame_.add_mark(mark);
}

void Emitter::forward(const Mark& mark) {
  if (output_.wants(mark)) add_mark(mark);
}

void Emitter::flush() {
  if (frame_.empty()) return;
  for (size_t c = 0; c < repeated_ && frame_.size(); ++c) {
    frame_.columns[c].gather(input_->columns[c], {sources_.data(), frame_.size()});
  }
  Batch batch = frame_.view();
  if (before_send) {
    before_send(batch);
    batch.columns = frame_.view().columns;
  }
  in_small_batches(batch, [this](const Batch& part) { output_.push(part); });
  if (after_send) after_send();
  frame_.clear();
}

}  // namespace tq
