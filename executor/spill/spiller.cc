#include "executor/spill/spiller.h"

namespace tq {

Spiller::Spiller(std::unique_ptr<KeyedOperator> inner, const Node& node, Runtime& runtime, unsigned level,
                 const TailMaker& make_tail)
    : Spiller(inner, make_tail ? make_tail(inner->emits()) : Tail(), node, runtime, level) {
  make_tail_ = make_tail;
}

Spiller::Spiller(std::unique_ptr<KeyedOperator>& inner, Tail tail, const Node& node, Runtime& runtime, unsigned level)
    : Operator(node, (tail.operators.empty() ? inner : tail.operators.back())->output().demand(), runtime),
      inner_(std::move(inner)),
      tail_(std::move(tail)),
      level_(level),
      input_file_(runtime.options.temp_dir, runtime.report),
      output_file_(runtime.options.temp_dir, runtime.report) {
  reads_ = {inner_->reads(0)};
  emits_ = last().emits();
  if (!tail_.regions.empty()) inner_->output().connect(tail_.regions[0].get());
  last().output().connect(&output_);
}

void Spiller::snapshot(Receiver& receiver) {
  if (inner_) inner_->snapshot(receiver);
}

void Spiller::start() {
  // Each partition that a window is spread over must be told when it closes, which is too much if windows are many.
  const size_t many_windows = runtime_.options.spill_after ? 2 : 2 * Partitions::kCount;
  divides_by_window_ = inner_->port().window && (inner_->port().keys.empty() || inner_->open_windows() >= many_windows);
  started_ = now_;
  held_at_start_ = inner_->held_since();
  make_replacement_ = inner_->replacement_maker();
  rows_.emplace(inner_->spilled_types(), QueueStore{heap_, runtime_.memory, &input_file_}, level_).advance(now_);
  outputs_.emplace(emits_, QueueStore{heap_, runtime_.memory, &output_file_}, inner_->own_hold());
  SpillQueue& stored = outputs_->add();
  stored.advance(now_);
  last().output().connect(&stored);
  sequences_.resize(kBatchCapacity);
}

void Spiller::number(Batch& batch) {
  marks_.clear();
  in_stream_order(
      batch,
      [&](Rows rows) {
        for (const Row row : rows) sequences_[row] = {next_cause_++};
      },
      [&](const Mark& mark) {
        marks_.emplace_back(mark).sequence = {next_cause_++, Sequence::kLast};
      });
  batch.sequences = sequences_.data();
  batch.marks = marks_;
}

void Spiller::push(const Batch& input) {
  Batch batch = input;
  if (reads_[0].keys && !batch.keys) {
    reads_[0].keys->encode(batch.columns, batch.rows, keys_);
    batch.keys = &keys_;
  }
  if (!inner_->make_room(batch.rows.size(), tail_.operators)) {
    if (!rows_) start();
    inner_->spill(*this, level_ < Partitions::kMostLevels);
    if (groups_) groups_->advance(Stamp::end());
  }
  if (!rows_) {
    next_cause_ += batch.rows.size();
    return inner_->push(batch);
  }
  if (level_ == 0) number(batch);
  inner_->push(batch);
  batch.rows = inner_->refused();
  if (!inner_->port().window && inner_->port().holds.empty()) batch.marks = {};
  std::array<uint64_t, kBatchCapacity> by_window;
  for (const Row row : divides_by_window_ ? batch.rows : Rows()) by_window[row] = hash_of(batch.keys->words(row));
  const uint64_t* hashes = divides_by_window_ ? by_window.data() : batch.keys->hashes();
  in_stream_order(
      batch, [&](Rows rows) { add_rows(batch, rows, hashes); }, [&](const Mark& mark) { divert(mark); });
}

uint64_t Spiller::hash_of(const uint64_t* key) const {
  return (divides_by_window_ ? plain_words_layout(1) : *reads_[0].keys).hash(key);
}

void Spiller::add_rows(const Batch& batch, Rows rows, const uint64_t* hashes) { rows_->add_rows(batch, rows, hashes); }

void Spiller::add_group(Bytes saved, uint64_t hash) {
  static constexpr int64_t kNoClock = 0;
  static constexpr uint64_t kNoOrdinal = 0;
  const Column column{type_of(Kind::Bytes), &saved};
  if (!groups_) groups_.emplace(std::vector{column.type}, QueueStore{heap_, runtime_.memory, &input_file_}, level_);
  groups_->of(hash).push(
      {.columns = {&column, 1}, .rows = first_rows(1), .clocks = &kNoClock, .ordinals = &kNoOrdinal});
}

// Sends a mark to the partitions that it concerns.
void Spiller::divert(const Mark& mark) {
  const Port& port = inner_->port();
  if (mark.closes(port.window) && divides_by_window_) {
    const auto id = static_cast<uint64_t>(mark.value);
    rows_->of(hash_of(&id)).add_mark(mark);
  } else if (mark.closes(port.window) || (mark.kind == Mark::Kind::Hold && inner_->reads_holds())) {
    rows_->add_mark(mark);
  }
}

void Spiller::advance(Stamp stamp) {
  if (stamp <= now_) return;
  now_ = stamp;
  inner_->advance(now_);
  if (rows_) rows_->advance(now_);
  if (stamp.is_end()) finish();
}

void Spiller::replay(size_t partition) {
  Spiller replacement(make_replacement_(), node_, runtime_, level_ + 1, make_tail_);
  replacement.output().connect(&outputs_->add());
  replacement.advance(started_);
  for (SpillQueue* saved = groups_ ? &(*groups_)[partition] : nullptr; saved && saved->head().frame;
       saved->pop_frame()) {
    Frame& frame = *saved->head().frame;
    for (const Bytes group : std::span(frame.columns[0].as<Bytes>(), frame.size()))
      replacement.inner_->add_group(group);
  }
  (*rows_)[partition].replay(replacement);
}

void Spiller::finish() {
  peak_memory_ = inner_->peak_memory();
  peak_entries_ = inner_->peak_entries();
  inner_.reset();
  tail_ = {};
  if (!rows_) return;
  for (size_t i = 0; i < Partitions::kCount; ++i) replay(i);
  rows_.reset();
  groups_.reset();
  outputs_->merge(output_, held_at_start_);
}

}  // namespace tq
