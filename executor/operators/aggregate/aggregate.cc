#include "executor/operators/aggregate/aggregate.h"

#include "base/cpu.h"
#include "plan/selection.h"
#include "types/cell_ops.h"

namespace tq {
namespace {

constexpr uint64_t kNoKey = 0;

// How many rows from the first have its id; or fewer, but at least one.
size_t run_length(const Batch& batch, const uint64_t* ids, Rows rows) {
  if (batch.runs && batch.runs->ids == ids) {
    const auto next = std::ranges::upper_bound(batch.runs->starts, rows[0]);
    if (next == batch.runs->starts.end() || *next > rows.back()) return rows.size();
    return is_contiguous(rows) ? *next - rows[0] : count_leading(rows, [end = *next](Row row) { return row < end; });
  }
  size_t count = 1;
  while (count < rows.size() && ids[rows[count]] == ids[rows[0]]) ++count;
  return count;
}

}  // namespace

AggregateOperator::AggregateOperator(const Node& node, const Demand& demand, Runtime& runtime, bool ranked,
                                     AggregateSet::Input input)
    : KeyedOperator(node, demand, runtime),
      aggregates_(node, demand, reads_[0], emits_, input),
      spec_(*node.as<AggregateSpec>()),
      ranked_(ranked),
      carried_row_(types_of(std::span(emits_).first(carried_))) {
  results_.first_aggregate = carried_;
  results_.as_states = spec_.gives_states;
  results_.is_bulky = aggregates_.uses_heap() && (spec_.gives_states || aggregates_.has_borrowing_result());
  for (size_t key = 0; key < node.outputs.size(); ++key) {
    if (!is_wanted(node.outputs[key])) continue;
    results_.keys.emplace_back(emits_.size(), key + (port().window ? 1 : 0));
    emits_.push_back(node.outputs[key]);
  }
  if (spec_.window_runs) reads_[0].keys.reset();
  create_groups(aggregates_.state_size() + carried_row_.size() + (ranked ? 8 : 0));
  results_.frame = &emitter_.emplace(output_, emits_).frame();
  emitter_->before_send = [this](Batch&) { fill(results_); };
  emitter_->after_send = [this] {
    constexpr size_t kAhead = 16;
    const std::span<const Entry> sent = is_ending_ ? std::span<Entry>() : results_.groups;
    for (size_t i = 0; i < sent.size() + kAhead; ++i) {
      if (i < sent.size()) groups_->table().fetch_bucket(reinterpret_cast<const uint64_t*>(sent[i]));
      if (i < kAhead) continue;
      release_group(sent[i - kAhead]);
      groups_->erase(sent[i - kAhead]);
    }
    results_.groups.clear();
  };
}

KeyedOperator::Maker AggregateOperator::replacement_maker() const {
  return [&node = node_, demand = own_demand(), &runtime = runtime_] {
    return make_aggregate(node, demand, runtime, true);
  };
}

void AggregateOperator::push(const Batch& batch) {
  if (reads_[0].keys) return KeyedOperator::push(batch);
  if (apply_policy(batch.rows.size())) {
    update_runs(batch);
  } else {
    runtime_.report.dropped.add(node_.label, batch.rows.size());
  }
  handle_marks(batch);
}

void AggregateOperator::process(const Batch& batch, Rows fresh) {
  for (const Row row : carried_ || ranked_ ? fresh : Rows()) start_group(entries_[row], batch, row);
  update_in_parts(batch);
  handle_marks(batch);
}

void AggregateOperator::start_group(Entry entry, const Batch& batch, Row row) {
  if (carried_) carried_row_.store(batch.columns, row, entry + carried_offset(), heap_);
  if (ranked_) rank_of(entry) = batch.sequence(row).cause;
}

// Each aggregate visits the rows' groups, so many aggregates take few rows at a time, whose groups stay in the cache.
void AggregateOperator::update_in_parts(const Batch& batch) {
  constexpr size_t kCachedBytes = 12 << 10;
  constexpr size_t kFewestRows = 32;
  const size_t entry_size = groups_->table().entry_size();
  const bool has_many = aggregates_.items().size() > 2;
  const size_t most = has_many ? std::max(kFewestRows, kCachedBytes / round_up(entry_size, 64)) : kBatchCapacity;
  const auto fetch = [&](Rows rows) {
    for (const Row row : rows.first(has_many ? std::min(most, rows.size()) : 0))
      prefetch_bytes(entries_[row] + payload_offset_, aggregates_.state_size());
  };
  fetch(batch.rows);
  for (Rows rest = batch.rows; !rest.empty();) {
    const Rows part = rest.first(std::min(most, rest.size()));
    rest = rest.subspan(part.size());
    fetch(rest);
    update(batch, part, nullptr);
  }
}

void AggregateOperator::update(const Batch& batch, Rows all_rows, Entry only) {
  scratch_.clear();
  AggregateContext context = this->context(scratch_);
  if (!only) aggregates_.update_count_and_sum(batch, all_rows, {entries_.data(), payload_offset_});
  const uint8_t* last_condition = nullptr;
  Rows passing;
  for (const AggregateSet::Item& item : aggregates_.items()) {
    if (item.is_paired && !only) continue;
    const auto* condition = reinterpret_cast<const uint8_t*>(AggregateSet::condition_of(item, batch));
    if (condition && std::exchange(last_condition, condition) != condition)
      passing = rows_flagged(all_rows, condition, true, passing_.data());
    const Rows rows = condition ? passing : all_rows;
    if (rows.empty()) continue;
    const std::span<const Column> args = aggregates_.args_of(item, batch);
    const size_t offset = payload_offset_ + item.offset;
    if (only) {
      item.aggregate->update_one(only + offset, args, rows, context);
    } else {
      item.aggregate->update({entries_.data(), offset}, args, rows, context);
    }
  }
}

// With no keys, rows come in runs of one window, or all belong to the one group.
void AggregateOperator::update_runs(const Batch& batch) {
  for (Rows rest = batch.rows; !rest.empty();) {
    const uint64_t* ids = port().window ? batch.columns[window_column_].as<uint64_t>() : nullptr;
    const uint64_t id = ids ? ids[rest[0]] : kNoKey;
    const size_t count = ids ? run_length(batch, ids, rest) : rest.size();
    Entry entry = groups_->table().find(&id);
    if (!entry) start_group(entry = groups_->add(&id), batch, rest[0]);
    update(batch, rest.first(count), entry);
    rest = rest.subspan(count);
  }
}

// Every row of a window comes before its close, so a batch's marks can be handled after all its rows.
void AggregateOperator::handle_marks(const Batch& batch) {
  for (const Mark& mark : batch.marks) {
    if (mark.closes(port().window)) close_window(mark);
    emitter_->forward(mark);
  }
  flush();
}

void AggregateOperator::close_window(const Mark& mark) {
  bool any = false;
  groups_->for_each_in(mark.value, [&](Entry entry) {
    any = true;
    emit(entry, mark.stamp, mark.sequence);
  });
  if (!any && spec_.emits_empty) emit(add_empty_group(&mark), mark.stamp, mark.sequence);
}

// For a window that has closed, or else for the whole input. Only a window that is not nested can be filled, so its id
// and its start are all that is carried.
Entry AggregateOperator::add_empty_group(const Mark* window) {
  static constexpr uint8_t kNull = 1;
  const Entry entry = groups_->add(window ? reinterpret_cast<const uint64_t*>(&window->value) : &kNoKey);
  std::vector<Column> columns;
  for (const Expr column : std::span(emits_).first(carried_)) {
    columns.push_back(window ? Column{column->type, column == port().window ? &window->value : &window->ts}
                             : Column{column->type, kNoNulls, &kNull});
  }
  carried_row_.store(columns, 0, entry + carried_offset(), heap_);
  return entry;
}

void AggregateOperator::emit(Entry entry, Stamp stamp, Sequence cause) {
  if (cause.rank == Sequence::kLast) cause.rank = ranked_ ? rank_of(entry) : 0;
  emitter_->add_row(stamp, cause);
  if (add_group_row(results_, entry)) emitter_->flush();
}

bool AggregateOperator::add_group_row(GroupRows& rows, Entry entry) {
  rows.groups.push_back(entry);
  if (!rows.is_bulky) return false;
  finish_aggregates(rows);
  return rows.frame->arena.reserved() > kBatchBytes;
}

void AggregateOperator::finish_aggregates(GroupRows& rows) {
  const Rows unfinished = first_rows(rows.groups.size()).subspan(std::exchange(rows.finished, rows.groups.size()));
  AggregateContext context = this->context(rows.frame->arena);
  ColumnBuffer* out = rows.frame->columns.data() + rows.first_aggregate;
  for (const AggregateSet::Item& item : aggregates_.items()) {
    const States states{rows.groups.data(), payload_offset_ + item.offset};
    if (!rows.as_states) item.aggregate->finish(states, unfinished, *out, context);
    for (const Row row : rows.as_states ? unfinished : Rows()) {
      saved_.clear();
      item.aggregate->save(states[row], saved_, context);
      out->set(row, context.arena.copy(saved_));
    }
    ++out;
  }
}

void AggregateOperator::fill(GroupRows& rows) {
  finish_aggregates(rows);
  rows.finished = 0;
  carried_row_.load(rows.groups, carried_offset(), rows.frame->columns);
  for (const auto& [column, key] : rows.keys)
    layout_->decode(key, rows.groups, rows.frame->columns[column], rows.frame->arena);
}

void AggregateOperator::snapshot(Receiver& receiver) {
  Frame& frame = emitter_->frame();
  frame.epoch = 0;
  const auto send = [&] {
    fill(results_);
    if (!frame.empty()) in_small_batches(frame.view(), [&](const Batch& batch) { receiver.push(batch); });
    frame.clear();
    results_.groups.clear();
  };
  if (spec_.emits_empty && !port().window && groups_->size() == 0) groups_->add(&kNoKey);
  groups_->for_each([&](Entry entry) {
    frame.add_row({0, now_.clock, kLastOrdinal});
    if (add_group_row(results_, entry) || frame.room() == 0) send();
  });
  send();
}

void AggregateOperator::evict(std::span<const Entry> groups) {
  for (const Entry entry : groups) emit(entry, std::max(now_, output_.last()), {});
  flush();
}

void AggregateOperator::pass_time(Stamp stamp) {
  if (!stamp.is_end() || port().window) return;
  is_ending_ = true;
  if (spec_.emits_empty && groups_->size() == 0) add_empty_group(nullptr);
  groups_->for_each([&](Entry entry) { emit(entry, stamp_at_end(), {Sequence::kEnd, Sequence::kLast}); });
  flush();
}

// A set that grows is copied into one twice its size.
size_t AggregateOperator::expected_growth() const {
  return can_shed() ? heap_.live() / 2 : KeyedOperator::expected_growth();
}

void AggregateOperator::shed() {
  AggregateContext context = this->context(scratch_);
  groups_->for_each([&](Entry entry) {
    for (const AggregateSet::Item& item : aggregates_.items())
      item.aggregate->shed(entry + payload_offset_ + item.offset, context);
  });
}

size_t AggregateOperator::group_growth() const {
  constexpr size_t kUnshedBytes = 1024;
  size_t bytes = 0;
  for (const AggregateSet::Item& item :
       can_shed() ? std::span(aggregates_.items()) : std::span<const AggregateSet::Item>())
    bytes += item.call->overload.grows ? kUnshedBytes : item.call->overload.heap_bytes;
  return bytes;
}

void AggregateOperator::save_group(Entry entry, std::string& out) {
  AggregateContext context = this->context(scratch_);
  write_varint(next_rank(entry), out);
  carried_row_.save(entry + carried_offset(), out);
  for (const AggregateSet::Item& item : aggregates_.items())
    item.aggregate->save(entry + payload_offset_ + item.offset, out, context);
}

void AggregateOperator::load_group(Entry entry, Bytes in) {
  scratch_.clear();
  AggregateContext context = this->context(scratch_);
  rank_of(entry) = read_varint(in);
  carried_row_.restore(in, entry + carried_offset(), heap_);
  for (const AggregateSet::Item& item : aggregates_.items())
    item.aggregate->load(entry + payload_offset_ + item.offset, in, context);
}

void AggregateOperator::release_group(Entry entry) {
  aggregates_.destroy(entry + payload_offset_, heap_);
  carried_row_.release(entry + carried_offset(), heap_);
}

}  // namespace tq
