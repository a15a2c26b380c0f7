#include "executor/operators/join/index.h"

#include "base/cpu.h"
#include "plan/selection.h"

namespace tq {
namespace {

KeyLayout join_key_layout(const Node& join) {
  std::vector<KeyLayout::Key> keys;
  for (size_t i = 0; i < join.inputs[1].keys.size(); ++i) {
    const Expr second = join.inputs[1].keys[i];
    keys.push_back({second->type, std::max(second->bits, join.inputs[0].keys[i]->bits), false, i});
  }
  return KeyLayout(keys);
}

}  // namespace

JoinKeys::JoinKeys(const Node& join, size_t port, Reads& reads)
    : layout_(join_key_layout(join)), places_(reads.add(join.inputs[port].keys)) {
  if (port == 0 && join.as<JoinSpec>()->by_prefix) nets_.emplace(type_of(Kind::Net));
}

Rows JoinKeys::encode(const Batch& batch, uint64_t prefix_bits) {
  Rows rows = batch.rows;
  columns_.clear();
  for (const size_t place : places_) {
    const Column& column = columns_.emplace_back(batch.columns[place]);
    if (column.may_be_null()) rows = rows_flagged(rows, column.nulls, false, rows_.data());
  }
  if (nets_) {
    size_t count = 0;
    for (const Row row : rows) {
      const Addr& address = columns_.back().as<Addr>()[row];
      const Net net{address.masked(prefix_bits), prefix_bits};
      nets_->set(row, net);
      if (net.contains(address)) rows_[count++] = row;
    }
    rows = {rows_.data(), count};
    columns_.back() = nets_->view();
  }
  layout_.encode(columns_, rows, packed_);
  return rows;
}

JoinIndex::JoinIndex(const Node& join, Reads& reads, size_t stored, Heap& heap)
    : spec_(*join.as<JoinSpec>()),
      expires_(!waits_for_end(spec_)),
      heap_(heap),
      row_layout_(types_of(std::span(reads.columns).first(stored))),
      keys_(join, 1, reads),
      table_(keys_.layout(), sizeof(Bucket), heap),
      arrivals_(&heap) {
  if (join.inputs[1].ts) ts_column_ = reads.add(join.inputs[1].ts);
}

void JoinIndex::add(const Batch& batch, Rows rows) {
  const bool sorts_by_time = expires_ && spec_.range != JoinRange::LastRows;
  Batch part = batch;
  part.rows = rows;
  for (const Row row : rows) entries_[row] = nullptr;
  const Rows keyed = keys_.encode(part);
  table_.look_up(keys_.batch(), keyed, true, entries_.data(), missing_.data());
  for (const Row row : rows) {
    const Stamp stamp{batch.epoch, saturated_add(batch.clocks[row], spec_.second_shift), batch.ordinals[row]};
    const int64_t time = ts_column_ ? batch.columns[*ts_column_].as<int64_t>()[row] : expires_ ? stamp.clock : 0;
    Record record{sorts_by_time ? stamp.epoch : 0, time, arrived_++};
    if (time < std::exchange(last_time_, time)) in_order_from_ = record.number;
    if (expires_) arrivals_.push_back({stamp, record.epoch, time, entries_[row]});
    if (!entries_[row]) continue;
    if (spec_.by_prefix) prefix_lengths_.insert(keys_.last_key().as<Net>()[row].bits);
    record.row = row_layout_.make(batch.columns, row, heap_);
    Bucket& records = bucket(entries_[row]);
    records.push_back(record, heap_);
    // Times are nearly in order, so a record moves back only a little.
    const std::span<Record> all = records.items();
    for (size_t i = all.size() - 1; sorts_by_time && i > 0 && all[i - 1].moment() > record.moment(); --i)
      std::swap(all[i - 1], all[i]);
  }
}

void JoinIndex::complete() {
  if (expires_ || !ts_column_) return;
  table_.for_each([&](Entry entry) {
    std::ranges::sort(bucket(entry).items(), {},
                      [](const Record& record) { return std::pair(record.time, record.number); });
  });
}

uint64_t JoinIndex::arrived_before(Stamp stamp) {
  if (!expires_) return arrived_;
  counted_ = std::max(counted_, first_kept_);
  while (counted_ < arrived_ && arrivals_[counted_ - first_kept_].stamp < stamp) ++counted_;
  return counted_;
}

// What is dropped has mostly left the caches, so each of its parts is fetched some records ahead.
void JoinIndex::fetch_oldest() const {
  constexpr size_t kAhead = 6;
  if (arrivals_.size() <= 3 * kAhead) return;
  if (const Entry far = arrivals_[3 * kAhead].bucket) prefetch(&bucket(far));
  if (const Entry nearer = arrivals_[2 * kAhead].bucket) {
    table_.fetch_bucket(reinterpret_cast<const uint64_t*>(nearer));
    prefetch(&bucket(nearer).front());
  }
  if (const Entry near = arrivals_[kAhead].bucket) prefetch(bucket(near).front().row);
}

void JoinIndex::drop_oldest() {
  fetch_oldest();
  const Entry entry = arrivals_[0].bucket;
  arrivals_.pop_front();
  if (!entry) return;
  // The first of the bucket is no later than this record, so it is out of range too.
  Bucket& records = bucket(entry);
  row_layout_.destroy(records.front().row, heap_);
  records.pop_front();
  if (!records.empty()) return;
  records.release(heap_);
  table_.erase(entry);
}

void JoinIndex::find(JoinKeys& keys, const Batch& batch, Records* found, Arena& arena) {
  for (const Row row : batch.rows) found[row] = {};
  static const std::set<uint64_t> kNoPrefix = {0};
  for (const uint64_t bits : spec_.by_prefix ? prefix_lengths_ : kNoPrefix) {
    const Rows rows = keys.encode(batch, bits);
    table_.look_up(keys.batch(), rows, false, entries_.data(), missing_.data());
    for (const Row row : rows) {
      if (!entries_[row]) continue;
      const Records more = bucket(entries_[row]).items();
      if (found[row].empty()) {
        found[row] = more;
        continue;
      }
      const size_t count = found[row].size() + more.size();
      Record* merged = arena.array<Record>(count);
      std::ranges::merge(found[row], more, merged, {}, &Record::number, &Record::number);
      found[row] = {merged, count};
    }
  }
}

}  // namespace tq
