#include "executor/spill/spiller.h"

#include "executor/spill/merge.h"

namespace tq {

Spiller::Spiller(std::unique_ptr<KeyedOperator> inner, const Node& node, Runtime& runtime, unsigned level)
    : Operator(node, inner->output().demand(), runtime),
      inner_(std::move(inner)),
      level_(level),
      input_file_(runtime.options.temp_dir, runtime.report),
      output_file_(runtime.options.temp_dir, runtime.report) {
  reads_ = {inner_->reads(0)};
  emits_ = inner_->emits();
  inner_->output().connect(&output_);
}

void Spiller::snapshot(Receiver& receiver) {
  if (inner_) inner_->snapshot(receiver);
}

void Spiller::start() {
  inner_->start_spilling(*this);
  make_replacement_ = inner_->replacement_maker();
  const std::vector<Type> types = types_of(make_replacement_()->reads(0).columns);
  for (size_t i = 0; i < kPartitions; ++i) partitions_.emplace_back(types, heap_, &input_file_).advance(now_);
  SpillQueue& recording = recordings_.emplace_back(types_of(emits_), heap_, &output_file_);
  recording.advance(now_);
  inner_->output().connect(&recording);
  sequences_.resize(kBatchCapacity);
}

void Spiller::push(const Batch& input) {
  Batch batch = input;
  if (reads_[0].keys && !batch.keys) {
    reads_[0].keys->encode(batch.columns, batch.rows, keys_);
    batch.keys = &keys_;
  }
  const bool is_full = inner_->needs_to_spill(batch.rows.size());
  if (is_full && partitions_.empty()) start();
  if (partitions_.empty()) return inner_->push(batch);
  if (level_ == 0) {
    marks_.clear();
    in_stream_order(
        input,
        [&](Rows rows) {
          for (const Row row : rows) sequences_[row] = {next_cause_++};
        },
        [&](const Mark& mark) { marks_.emplace_back(mark).sequence = {next_cause_++}; });
    batch.sequences = sequences_.data();
    batch.marks = marks_;
  }
  inner_->push(batch);
  batch.rows = inner_->refused();
  const Expr window = inner_->port().window;
  if (!window) batch.marks = {};
  in_stream_order(
      batch, [&](Rows rows) { divert(batch, rows); },
      [&](const Mark& mark) {
        if (mark.closes(window)) divert_mark(mark);
      });
}

void Spiller::divert(const Batch& batch, Rows rows) {
  std::array<std::array<Row, kBatchCapacity>, kPartitions> split;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  std::array<size_t, kPartitions> counts{};
  for (const Row row : rows) {
    const size_t partition = partition_of(batch.keys->hash(row));
    split[partition][counts[partition]++] = row;
  }
  for (size_t i = 0; i < kPartitions; ++i) partitions_[i].add_rows(batch, {split[i].data(), counts[i]});
}

void Spiller::divert_mark(const Mark& mark) {
  if (inner_->port().keys.empty()) {
    const auto id = static_cast<uint64_t>(mark.value);
    return partitions_[partition_of(reads_[0].keys->hash(&id))].add_mark(mark);
  }
  for (SpillQueue& partition : partitions_) partition.add_mark(mark);
}

void Spiller::advance(Stamp stamp) {
  now_ = std::max(now_, stamp);
  inner_->advance(now_);
  for (SpillQueue& partition : partitions_) partition.advance(now_);
  if (stamp.is_end()) finish();
}

void Spiller::finish() {
  peak_memory_ = inner_->peak_memory();
  peak_entries_ = inner_->peak_entries();
  inner_.reset();
  for (SpillQueue& partition : partitions_) {
    Spiller replay(make_replacement_(), node_, runtime_, level_ + 1);
    replay.output().connect(&recordings_.emplace_back(types_of(emits_), heap_, &output_file_));
    partition.replay(replay);
  }
  if (!partitions_.empty()) merge_recordings(recordings_, emits_, output_);
}

}  // namespace tq
