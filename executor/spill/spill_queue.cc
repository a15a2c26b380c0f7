#include "executor/spill/spill_queue.h"

namespace tq {

// Each operator that spills has some twenty frames open, and several may spill at once.
constexpr size_t kFramesInBudget = 1024;

SpillQueue::SpillQueue(std::vector<Type> types, Heap& heap, SpillFile* file, std::function<bool()> should_spill)
    : types_(std::move(types)),
      heap_(heap),
      file_(file),
      should_spill_(std::move(should_spill)),
      sealed_(&heap),
      frame_bytes_(heap.budget().limit() / kFramesInBudget) {}

SpillQueue::~SpillQueue() { heap_.budget().refund(charged_); }

void SpillQueue::settle_charge() {
  size_t memory = sealed_memory_ + head_bytes_.capacity();
  for (const auto* frame : {head_.get(), tail_.get(), spare_.get()}) memory += frame ? frame->memory() : 0;
  if (memory > charged_) heap_.budget().charge(memory - charged_, heap_.owner());
  if (memory < charged_) heap_.budget().refund(charged_ - memory);
  charged_ = memory;
}

Frame& SpillQueue::tail() {
  if (tail_ && tail_->is_full()) end_frame();
  if (!tail_) {
    tail_ = spare_ ? std::move(spare_) : std::make_unique<Frame>(types_, frame_bytes_);
    tail_->clear();
    tail_->epoch = watermark_.epoch;
    tail_->watermark = watermark_;
    settle_charge();
  }
  return *tail_;
}

void SpillQueue::end_frame() {
  if (!tail_) return;
  const bool is_being_read = !head_ && sealed_.empty() && should_spill_;
  if (is_being_read) {
    head_ = std::move(tail_);
  } else if (file_ && (!should_spill_ || should_spill_())) {
    thread_local std::string bytes;
    bytes.clear();
    tail_->save(bytes);
    sealed_.push_back({nullptr, file_->append(Bytes::of(bytes))});
    spare_ = std::move(tail_);
  } else {
    sealed_memory_ += tail_->memory();
    sealed_.push_back({std::move(tail_)});
  }
}

void SpillQueue::seal() {
  end_frame();
  spare_.reset();
  settle_charge();
}

void SpillQueue::add_rows(const Batch& batch, Rows rows) {
  while (!rows.empty()) rows = rows.subspan(tail().append(batch, rows));
}

void SpillQueue::add_mark(const Mark& mark) { tail().add_mark(mark); }

void SpillQueue::push(const Batch& batch) {
  in_stream_order(
      batch, [&](Rows rows) { add_rows(batch, rows); }, [&](const Mark& mark) { add_mark(mark); });
}

void SpillQueue::advance(Stamp stamp) {
  if (stamp.epoch != watermark_.epoch) {
    // The last stamp of an epoch is kept even if no row came with it.
    tail();
    seal();
  } else if (tail_) {
    tail_->watermark = stamp;
  }
  watermark_ = stamp;
}

Frame* SpillQueue::front() {
  if (!head_ && !sealed_.empty()) {
    Sealed next = std::move(sealed_.front());
    sealed_.pop_front();
    if (next.frame) {
      sealed_memory_ -= next.frame->memory();
      head_ = std::move(next.frame);
    } else {
      head_ = spare_ ? std::move(spare_) : std::make_unique<Frame>(types_, frame_bytes_);
      file_->read(next.block, head_bytes_);
      head_->load(Bytes::of(head_bytes_));
    }
    settle_charge();
  }
  return head_ ? head_.get() : tail_.get();
}

void SpillQueue::pop_frame() {
  spare_ = std::move(head_ ? head_ : tail_);
  next_row = next_mark = 0;
  if (!watermark_.is_end() || !sealed_.empty()) return;
  spare_.reset();
  std::string().swap(head_bytes_);
  settle_charge();
}

void SpillQueue::replay(Receiver& receiver) {
  uint64_t epoch = 0;
  while (Frame* frame = front()) {
    if (frame->epoch != epoch) receiver.advance({epoch = frame->epoch});
    if (!frame->empty()) receiver.push(frame->view());
    // Rows may have been added after the frame's watermark was set, and they are not earlier.
    receiver.advance(frame->watermark);
    pop_frame();
  }
  receiver.advance(watermark_);
}

void Interleaver::add_mark(const Mark& mark) {
  if (out_.epoch != mark.stamp.epoch || out_.is_full()) flush();
  out_.epoch = mark.stamp.epoch;
  out_.add_mark(mark);
}

void Interleaver::flush() {
  if (out_.empty()) return;
  for (size_t c = 0; c < out_.columns.size(); ++c) {
    ColumnBuffer& column = out_.columns[c];
    visit_storage(column.type()->storage, [&]<class T>(T) {
      for (size_t i = 0, size = out_.size(); i < size; ++i) {
        const auto [columns, row] = picks_[i];
        column.as<T>()[i] = columns[c].template as<T>()[row];
        column.nulls()[i] = columns[c].nulls()[row];
      }
    });
  }
  send_(out_.view());
  out_.clear();
}

}  // namespace tq
