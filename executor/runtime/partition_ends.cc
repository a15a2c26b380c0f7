#include "executor/runtime/partition_ends.h"

namespace tq {
namespace {

std::vector<Type> types_brought(const Reads& reads) {
  return reads.printed_for ? std::vector{type_of(Kind::Bytes)} : types_of(reads.columns);
}

}  // namespace

void Entrance::push(const Batch& input) {
  // A table and its spiller use the hash's own bits, so the partition is chosen by a mix of them.
  constexpr uint64_t kMix = 0x9E3779B97F4A7C15;
  constexpr uint64_t kSpacing = TrackerKind::kMostForAPacket;
  Batch batch = input;
  size_t count = 0;
  marks_.clear();
  in_stream_order(
      input,
      [&](Rows rows) {
        const uint64_t* shares = input.shares;
        const auto [index, partitions] = partition_;
        size_t kept = count;
        uint64_t events = events_;
        for (const Row row : rows) {
          rows_[kept] = row;
          kept += !shares || ((shares[row] * kMix >> 32) * partitions >> 32) == index;
          sequences_[row].cause = events * kSpacing;
          events += shares != nullptr;
        }
        count = kept;
        events_ = events;
      },
      [&](const Mark& mark) {
        marks_.emplace_back(mark).sequence = {events_++ * kSpacing, Sequence::kLast};
      });
  batch.rows = {rows_.data(), count};
  batch.marks = marks_;
  batch.sequences = sequences_.data();
  batch.shares = nullptr;
  if (!batch.empty()) next_.push(batch);
}

void Renumberer::push(const Batch& input) {
  for (const Row row : input.rows) sequences_[row].cause = last_ = std::max(last_ + 1, input.sequences[row].cause);
  Batch batch = input;
  batch.sequences = sequences_.data();
  next_.push(batch);
}

SharedQueue::SharedQueue(const std::vector<Type>& types, Runtime& runtime)
    : heap(runtime.budget, "the passing of rows between threads"),
      file(runtime.options.temp_dir, runtime.report),
      queue(types, {heap, runtime.memory, &file}, SpillQueue::Spills::WhenShortAndShared) {}

std::vector<SpillQueue*> Exit::add_inputs(std::deque<SharedQueue>& inputs, const std::vector<Type>& types, size_t count,
                                          Runtime& runtime) {
  std::vector<SpillQueue*> queues(count);
  for (SpillQueue*& queue : queues) queue = &inputs.emplace_back(types, runtime).queue;
  return queues;
}

Exit::Exit(Receiver& next, const Reads& reads, size_t partitions, const Merger::Tags& tags, Runtime& runtime)
    : next_(next),
      reads_(reads),
      merge_(types_brought(reads), add_inputs(inputs_, types_brought(reads), partitions, runtime), tags) {
  columns_.columns = reads.columns;
  columns_.printed_for = reads.printed_for;
  output_.connect(this);
}

// The numbers mean nothing outside the division.
void Exit::push(const Batch& merged) {
  Batch batch = merged;
  batch.sequences = nullptr;
  if (reads_.keys) {
    reads_.keys->encode(batch.columns, batch.rows, keys_);
    batch.keys = &keys_;
  }
  next_.push(batch);
}

}  // namespace tq
