#include "executor/runtime/scheduler.h"

#include <algorithm>
#include <thread>

#include "base/cpu.h"

namespace tq {

Scheduler::Scheduler(ChunkWork& work, const std::vector<StagePlan>& stages, size_t threads, size_t slots,
                     bool take_turns)
    : work_(work), threads_(threads), take_turns_(take_turns), stages_(stages.size()), slots_(slots), notices_(slots) {
  for (size_t i = 0; i < stages.size(); ++i) {
    stages_[i].plan = stages[i];
    stages_[i].thread = stages[i].thread % threads;
  }
}

void Scheduler::run() {
  const auto guarded = [this](const auto& task) {
    try {
      task();
    } catch (...) {
      if (!has_failed_.exchange(true)) failure_ = std::current_exception();
      work_.abandon();
      announce();
    }
  };
  {
    std::vector<std::jthread> others;
    guarded([&] {
      for (size_t i = 1; i < threads_; ++i) others.emplace_back([&, i] { guarded([&] { work(i); }); });
      work(0);
    });
  }
  if (failure_) std::rethrow_exception(failure_);
}

void Scheduler::work(size_t thread) {
  uint64_t awaited_flush = 0;
  while (true) {
    const uint32_t seen = news_;
    if (has_failed_ || (has_input_ended_ && taken_slots_ == 0)) return;
    // The other threads may be blocked in the source, so this one sees its chunk through.
    const bool awaits_flush = flushed_ < awaited_flush;
    if (take_turns_ && !awaits_flush && read(thread, awaited_flush)) continue;
    if (run_stages(thread, awaits_flush ? Reach::All : Reach::Own)) continue;
    if (!awaits_flush && read(thread, awaited_flush)) continue;
    if (run_stages(thread, Reach::Unpinned) || spin_for_news(seen) || run_stages(thread, Reach::All)) continue;
    news_.wait(seen);
  }
}

bool Scheduler::run_stages(size_t thread, Reach reach) {
  bool has_run = false;
  for (size_t i = 0; i < stages_.size() && !(has_run && reach != Reach::Own); ++i) {
    if (!run_stage(i, thread, reach)) continue;
    has_run = true;
    while (take_turns_ && run_stage(i, thread, reach)) {
    }
  }
  return has_run;
}

bool Scheduler::run_stage(size_t index, size_t thread, Reach reach) {
  using Stays = StagePlan::Stays;
  Stage& stage = stages_[index];
  Position position = stage.next;
  const Notice& notice = notices_[position / kChunk % notices_.size()];
  if (position & kRunning || notice.ready != position) return false;
  const Stays stays = stage.plan.stays;
  const bool is_own = thread == (stays == Stays::WithChunk ? notice.thread : stage.thread);
  if (!is_own && reach < (stays == Stays::Pinned ? Reach::All : Reach::Unpinned)) return false;
  const auto is_past = [&](size_t other) { return stages_[other].next >= position + kPart; };
  if (!std::ranges::all_of(stage.plan.awaits, is_past)) return false;
  if (!stage.next.compare_exchange_strong(position, position | kRunning)) return false;
  if (!is_own && stays == Stays::WithThread) stage.thread = thread;

  const size_t slot = notice.slot;
  work_.run(index, slot);
  const ChunkWork::Read& read = slots_[slot].read;
  const size_t part = position % kChunk / kPart;
  // After a chunk that flushes, it waits at a part that never comes.
  stage.next = part + 1 < read.parts || read.flushes ? position + kPart : (read.sequence + 1) * kChunk;
  if (--slots_[slot].stages_left == 0) finish(slot, part, thread);
  announce();
  return true;
}

bool Scheduler::read(size_t thread, uint64_t& awaited_flush) {
  // Each thread looks first at slots of its own, whose buffers it may still have in its cache.
  for (size_t i = 0; i < slots_.size() && !has_input_ended_; ++i) {
    const size_t slot = (thread * slots_.size() / threads_ + i) % slots_.size();
    if (slots_[slot].is_taken || slots_[slot].is_taken.exchange(true)) continue;
    ++taken_slots_;
    if (const std::optional<ChunkWork::Read> read = work_.read(slot)) {
      slots_[slot].read = *read;
      if (read->flushes) awaited_flush = read->sequence + 1;
      publish(slot, 0, thread);
    } else {
      has_input_ended_ = true;
      release(slot);
    }
    announce();
    return true;
  }
  return false;
}

// Stages go in order, so the chunks that have slots are never further apart than there are notices.
void Scheduler::publish(size_t slot, size_t part, size_t thread) {
  work_.prepare(slot, part);
  const uint64_t sequence = slots_[slot].read.sequence;
  slots_[slot].stages_left = stages_.size();
  Notice& notice = notices_[sequence % notices_.size()];
  notice.slot.store(slot, std::memory_order_relaxed);
  notice.thread.store(thread, std::memory_order_relaxed);
  notice.ready = sequence * kChunk + part * kPart;
}

// Every stage has had this part.
void Scheduler::finish(size_t slot, size_t part, size_t thread) {
  const ChunkWork::Read read = slots_[slot].read;
  if (part + 1 < read.parts) return publish(slot, part + 1, thread);
  work_.release(slot);
  if (read.flushes) {
    work_.flush(slot);
    flushed_ = read.sequence + 1;
    for (Stage& stage : stages_) stage.next = (read.sequence + 1) * kChunk;
  }
  release(slot);
}

void Scheduler::release(size_t slot) {
  slots_[slot].is_taken = false;
  --taken_slots_;
}

// News is mostly microseconds away, which is far less than a sleep and a wake-up would take.
bool Scheduler::spin_for_news(uint32_t seen) const {
  constexpr int kSpins = 4000;
  for (int i = 0; i < kSpins && news_.load(std::memory_order_relaxed) == seen; ++i) pause_in_spin();
  return news_ != seen;
}

void Scheduler::announce() {
  ++news_;
  news_.notify_all();
}

}  // namespace tq
