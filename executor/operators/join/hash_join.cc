#include "executor/operators/join/hash_join.h"

#include "plan/selection.h"

namespace tq {

HashJoin::HashJoin(const JoinShape& shape, Output& output, Runtime& runtime, unsigned level)
    : shape_(shape),
      output_(output),
      runtime_(runtime),
      level_(level),
      keys_{JoinKeys(shape, 0), JoinKeys(shape, 1)},
      memory_(std::in_place, shape, runtime.budget),
      matcher_(shape, output, runtime.report),
      spill_heap_(runtime.budget, shape.node.label),
      file_(runtime.options.temp_dir, runtime.report) {}

void HashJoin::enter_epoch(uint64_t epoch) {
  if (epoch > epoch_ && shape_.expires_by_time) expire(kForever);
  epoch_ = std::max(epoch_, epoch);
}

void HashJoin::expire(int64_t floor) {
  if (memory_) memory_->index.expire(floor);
}

bool HashJoin::forget_records() {
  if (!memory_) return false;
  memory_.emplace(shape_, runtime_.budget);
  is_complete_ = false;
  return true;
}

// Applies the overflow policy. Returns false if the records must be refused. A table's never are.
bool HashJoin::make_room(size_t count) {
  JoinIndex& index = memory_->index;
  const size_t most_keys = runtime_.options.spill_after;
  const bool is_full = runtime_.memory.is_tight(memory_->heap.reserved(), index.occupied(), index.growth_for(count)) ||
                       (most_keys && index.key_count() >= most_keys);
  const Overflow policy = runtime_.options.overflow;
  if (!is_full || index.key_count() == 0 || policy == Overflow::Fail) return true;
  if (policy == Overflow::Spill) {
    if (index.key_count() > 1 && !shape_.spec.by_prefix && level_ < Partitions::kMostLevels) start_spilling();
    return true;
  }
  if (shape_.spec.range == JoinRange::Table) return true;
  if (policy == Overflow::Evict && !shape_.waits_for_end) {
    runtime_.report.evicted.add(shape_.node.label, index.evict());
    return true;
  }
  (policy == Overflow::Evict ? runtime_.report.evicted : runtime_.report.dropped).add(shape_.node.label, count);
  return false;
}

void HashJoin::add(const Batch& second) {
  enter_epoch(second.epoch);
  const Rows rows = keys_[1].encode(second);
  if (rows.empty() || (memory_ && !make_room(rows.size()))) return;
  if (memory_) {
    memory_->index.add(second, rows, keys_[1]);
    peak_memory_ = std::max(peak_memory_, memory_->heap.peak());
    return;
  }
  // A record's ordinal on disk is how many must be visible for it to be needed.
  std::array<uint64_t, kBatchCapacity> needed_at;
  for (const Row row : rows) needed_at[row] = shape_.numbers(second)[row] + 1;
  Batch batch = second;
  batch.ordinals = needed_at.data();
  partitions_[1]->advance({second.epoch});
  partitions_[1]->add_rows(batch, rows, keys_[1].batch().hashes());
}

Candidates HashJoin::candidates_of(const Batch& batch, Row row, std::pmr::memory_resource& scratch, size_t& copied) {
  using Record = JoinIndex::Record;
  const JoinSpec& spec = shape_.spec;
  const std::optional<size_t> ts_place = shape_.ts_places[0];
  const int64_t time = ts_place ? batch.columns[*ts_place].as<int64_t>()[row] : batch.clocks[row];
  const int64_t visible = shape_.visible(batch)[row];
  const int64_t floor = shape_.floors(batch)[row];
  JoinIndex::Records records = found_[row];
  const auto keep_from = [&](int64_t bound, auto key) {
    records = {std::ranges::lower_bound(records, bound, {}, key), records.end()};
  };
  const auto keep_below = [&](int64_t bound, auto key) {
    records = {records.begin(), std::ranges::lower_bound(records, bound, {}, key)};
  };
  if (spec.range == JoinRange::LastRows || spec.range == JoinRange::LastTime) {
    keep_from(floor, spec.range == JoinRange::LastRows ? &Record::number : &Record::time);
    keep_below(visible, &Record::number);
  } else if (spec.range == JoinRange::Next || spec.range == JoinRange::Within) {
    keep_from(std::max(floor, spec.range == JoinRange::Next ? time : saturated_subtract(time, spec.size)),
              &Record::time);
    keep_below(saturated_add(saturated_add(time, spec.size), 1), &Record::time);
  }
  const auto put_in_order = [&](auto key) {
    if (std::ranges::is_sorted(records, {}, key)) return;
    const std::span copy(std::pmr::polymorphic_allocator<Record>(&scratch).allocate(records.size()), records.size());
    std::ranges::partial_sort_copy(records, copy, {}, key, key);
    records = copy;
    copied += copy.size_bytes();
  };
  const bool keeps_all = !spec.one && (spec.kind == JoinKind::Inner || spec.kind == JoinKind::Left);
  if (keeps_all && ts_place) put_in_order(&Record::number);
  if (spec.one && spec.range == JoinRange::LastRows && !records.empty() &&
      records[0].number < memory_->index.in_order_from()) {
    put_in_order([](const Record& record) { return std::pair(record.time, record.number); });
  }
  Candidates candidates(records, visible);
  if (spec.one && spec.range != JoinRange::Table) candidates.start_nearest(time);
  return candidates;
}

void HashJoin::match(const Batch& first) {
  enter_epoch(first.epoch);
  if (!memory_) return divert_first(first);
  if (!first.rows.empty() && !std::exchange(is_complete_, true)) memory_->index.complete();
  std::pmr::monotonic_buffer_resource merged(&memory_->heap);
  std::pmr::monotonic_buffer_resource sorted(&memory_->heap);
  memory_->index.find(keys_[0], first, found_.data(), merged);
  Batch rest = first;
  for (size_t count = 0, copied = 0; count < rest.rows.size();) {
    const Row row = rest.rows[count++];
    candidates_[row] = found_[row].empty() ? Candidates() : candidates_of(first, row, sorted, copied);
    if (copied <= kBatchBytes) continue;
    matcher_.match(rest.take_front(count), candidates_.data());
    sorted.release();
    count = copied = 0;
  }
  matcher_.match(rest, candidates_.data());
}

void HashJoin::start_spilling() {
  const QueueStore store{spill_heap_, runtime_.memory, &file_};
  for (const size_t port : {0, 1}) partitions_[port].emplace(shape_.scheduled_types(port), store, level_);
  partitions_[1]->advance({epoch_});
  Exprs pair = shape_.first;
  pair.insert(pair.end(), shape_.second.begin(), shape_.second.end());
  marks_ = &outputs_.emplace(pair, store).add();
  marks_->advance(output_.last());

  // The records in memory go first, with an ordinal that makes every row need them.
  Frame frame(shape_.scheduled_types(1));
  std::vector<Entry> entries;
  std::vector<uint8_t*> rows;
  std::array<uint64_t, kBatchCapacity> hashes{};
  const auto write = [&] {
    for (size_t column = shape_.second.size(); column < shape_.added(1); ++column) {
      for (size_t row = 0; row < frame.size(); ++row) frame.columns[column].set_null(row);
    }
    shape_.stored->load(rows, 0, frame.columns);
    for (size_t key = 0; key < shape_.key_places[1].size(); ++key)
      shape_.key_layout.decode(key, entries, frame.columns[shape_.key_places[1][key]], frame.arena);
    partitions_[1]->add_rows(frame.view(), first_rows(frame.size()), hashes.data());
    frame.clear();
    entries.clear();
    rows.clear();
  };
  memory_->index.for_each([&](Entry entry, JoinIndex::Records records) {
    for (const JoinIndex::Record& record : records) {
      const Row row = frame.add_row({});
      frame.columns[shape_.added(1)].set(row, record.number);
      frame.columns[shape_.added(1) + 1].set(row, record.time);
      hashes[row] = shape_.key_layout.hash(reinterpret_cast<const uint64_t*>(entry));
      entries.push_back(entry);
      rows.push_back(record.row);
      if (frame.room() == 0) write();
    }
  });
  write();
  memory_.reset();
}

void HashJoin::divert_first(Batch batch) {
  std::array<Sequence, kBatchCapacity> sequences;
  if (level_ == 0) {
    in_stream_order(
        batch,
        [&](Rows rows) {
          for (const Row row : rows) sequences[row] = shape_.is_ranked ? batch.sequences[row] : Sequence{next_cause_++};
        },
        [&](Mark mark) {
          if (!shape_.is_ranked) mark.sequence = {next_cause_++};
          marks_->advance({mark.stamp.epoch});
          if (output_.wants(mark)) marks_->add_mark(mark);
        });
    batch.sequences = sequences.data();
  }
  // A row with a null key meets nothing, in whichever partition.
  std::array<uint64_t, kBatchCapacity> hashes;
  for (const Row row : batch.rows)
    hashes[row] = batch.sequences[row].cause + batch.sequences[row].rank / TrackerKind::kMostForAPacket;
  for (const Row row : keys_[0].encode(batch)) hashes[row] = keys_[0].batch().hash(row);
  partitions_[0]->advance({batch.epoch});
  partitions_[0]->add_rows(batch, batch.rows, hashes.data());
}

// Adds records only as the rows come that can see them, so that those out of range go in time.
void HashJoin::replay(SpillQueue& first, SpillQueue& second) {
  const auto rest_of = [](SpillQueue& queue) {
    while (queue.head().frame && queue.head().kind != SpillQueue::Head::kRow) queue.pop_frame();
    Batch batch = queue.head().frame ? queue.head().frame->view() : Batch();
    batch.rows = batch.rows.subspan(queue.next_row);
    return batch;
  };
  for (Batch rows; !(rows = rest_of(first)).rows.empty();) {
    const int64_t* visible = shape_.visible(rows);
    const auto is_needed_by = [&](Row row, uint64_t ordinal) { return ordinal <= static_cast<uint64_t>(visible[row]); };
    Batch records = rest_of(second);
    if (!records.rows.empty() && is_needed_by(rows.rows[0], records.ordinals[records.rows[0]])) {
      const auto is_needed = [&](Row record) { return is_needed_by(rows.rows.back(), records.ordinals[record]); };
      records.rows = records.rows.first(count_leading(records.rows, is_needed));
      second.next_row += records.rows.size();
      add(records);
    } else {
      const auto is_ready = [&](Row row) {
        return records.rows.empty() || !is_needed_by(row, records.ordinals[records.rows[0]]);
      };
      rows.rows = rows.rows.first(count_leading(rows.rows, is_ready));
      first.next_row += rows.rows.size();
      match(rows);
    }
    expire(shape_.floors(rows)[rows.rows[0]]);
  }
  while (second.head().frame) second.pop_frame();
  advance(Stamp::end());
}

void HashJoin::advance(Stamp stamp) {
  if (!outputs_) {
    if (stamp.is_end()) memory_.reset();
    return output_.advance(stamp);
  }
  marks_->advance(stamp);
  if (!stamp.is_end()) return;
  for (std::optional<Partitions>& partitions : partitions_) partitions->advance(stamp);
  for (size_t i = 0; i < Partitions::kCount; ++i) {
    Output output({});
    output.connect(&outputs_->add());
    std::make_unique<HashJoin>(shape_, output, runtime_, level_ + 1)
        ->replay((*partitions_[0])[i], (*partitions_[1])[i]);
  }
  outputs_->merge(output_);
}

}  // namespace tq
