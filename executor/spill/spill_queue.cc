#include "executor/spill/spill_queue.h"

namespace tq {

SpillQueue::SpillQueue(std::vector<Type> types, const QueueStore& store, Spills spills)
    : types_(std::move(types)), store_(store), spills_(spills), sealed_(&store.heap) {}

SpillQueue::~SpillQueue() { store_.heap.budget().refund(charged_); }

void SpillQueue::settle_charge() {
  Budget& budget = store_.heap.budget();
  size_t memory = sealed_memory_ + head_bytes_.capacity();
  for (const auto* frame : {head_.get(), tail_.get(), spare_.get()}) memory += frame ? frame->memory() : 0;
  if (memory < charged_) {
    budget.refund(charged_ - memory);
  } else if (budget.fallback) {
    budget.charge_planned(memory - charged_);
  } else {
    budget.charge(memory - charged_, store_.heap.owner());
  }
  charged_ = memory;
}

std::unique_ptr<Frame> SpillQueue::new_frame() {
  return spare_ ? std::move(spare_) : std::make_unique<Frame>(types_, store_.memory.frame_bytes());
}

Frame& SpillQueue::tail() {
  if (!tail_) {
    tail_ = new_frame();
    tail_->clear();
    tail_->epoch = watermark_.epoch;
    tail_->watermark = watermark_;
    settle_charge();
  }
  return *tail_;
}

void SpillQueue::end_frame() {
  const bool may_stay = spills_ != Spills::Always;
  // The reader of a shared queue alone sets its head, so the frame that would be that stays too.
  const bool must_stay = spills_ == Spills::WhenShortAndShared && sealed_.empty();
  if (spills_ == Spills::WhenShort && !head_ && sealed_.empty()) {
    head_ = std::move(tail_);
  } else if (store_.file && !must_stay && (!may_stay || store_.memory.queues_spill())) {
    thread_local std::string bytes;
    bytes.clear();
    tail_->save(bytes);
    sealed_.push_back({nullptr, store_.file->append(Bytes::of(bytes), tail_->owns_bytes())});
    // A frame that one large value has stretched is not kept.
    spare_ = tail_->arena.reserved() <= store_.memory.frame_bytes() ? std::move(tail_) : nullptr;
    tail_.reset();
  } else {
    sealed_memory_ += tail_->memory();
    sealed_.push_back({std::move(tail_)});
  }
  settle_charge();
}

void SpillQueue::add_rows(const Batch& batch, Rows rows) {
  while (!rows.empty()) {
    rows = rows.subspan(tail().append(batch, rows, may_borrow_block ? batch.block : Bytes()));
    if (tail_->is_full()) end_frame();
  }
}

void SpillQueue::add_mark(const Mark& mark) {
  tail().add_mark(mark);
  if (tail_->is_full()) end_frame();
}

std::unique_lock<std::mutex> SpillQueue::lock_if_shared() {
  return spills_ == Spills::WhenShortAndShared ? std::unique_lock(mutex_) : std::unique_lock<std::mutex>();
}

void SpillQueue::push(const Batch& batch) {
  const auto lock = lock_if_shared();
  if (batch.epoch > watermark_.epoch) move_watermark({batch.epoch});
  in_stream_order(
      batch, [&](Rows rows) { add_rows(batch, rows); }, [&](const Mark& mark) { add_mark(mark); });
}

void SpillQueue::advance(Stamp stamp) {
  const auto lock = lock_if_shared();
  move_watermark(stamp);
}

void SpillQueue::move_watermark(Stamp stamp) {
  if (stamp <= watermark_) return;
  if (stamp.epoch != watermark_.epoch) {
    // The last stamp of an epoch is kept even if no row came with it.
    tail().ends_epoch = true;
    end_frame();
    spare_.reset();
    settle_charge();
  } else if (tail_) {
    tail_->watermark = stamp;
  }
  watermark_ = stamp;
}

Frame* SpillQueue::front(Stamp& watermark) {
  const auto lock = lock_if_shared();
  watermark = watermark_;
  if (lock && !head_ && sealed_.empty()) head_ = std::move(tail_);
  if (!head_ && !sealed_.empty()) {
    Sealed next = std::move(sealed_.front());
    sealed_.pop_front();
    if (next.frame) {
      sealed_memory_ -= next.frame->memory();
      head_ = std::move(next.frame);
    } else {
      head_ = new_frame();
      store_.file->read(next.block, head_bytes_);
      head_->load(Bytes::of(head_bytes_));
    }
    settle_charge();
  }
  return head_ ? head_.get() : tail_.get();
}

void SpillQueue::pop_frame() {
  const auto lock = lock_if_shared();
  spare_ = std::move(head_ ? head_ : tail_);
  next_row = next_mark = 0;
  if (!watermark_.is_end() || !sealed_.empty()) return;
  spare_.reset();
  std::string().swap(head_bytes_);
  settle_charge();
}

void SpillQueue::replay(Receiver& receiver) {
  uint64_t epoch = 0;
  Stamp watermark;
  while (Frame* frame = front(watermark)) {
    if (frame->epoch != epoch) receiver.advance({epoch = frame->epoch});
    if (!frame->empty()) receiver.push(frame->view());
    // Rows may have been added after the frame's watermark was set, and they are not earlier.
    receiver.advance(frame->watermark);
    pop_frame();
  }
  receiver.advance(watermark);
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
  in_small_batches(out_.view(), send_);
  out_.clear();
}

}  // namespace tq
