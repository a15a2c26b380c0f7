#include "executor/operators/join/index.h"

#include "base/cpu.h"
#include "plan/selection.h"

namespace tq {

JoinKeys::JoinKeys(const JoinShape& shape, size_t port) : layout_(shape.key_layout), places_(shape.key_places[port]) {
  if (port == 0 && shape.spec.by_prefix) nets_.emplace(type_of(Kind::Net));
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

JoinIndex::JoinIndex(const JoinShape& shape, Heap& heap)
    : shape_(shape), heap_(heap), table_(shape.key_layout, sizeof(Bucket), heap), arrivals_(&heap) {}

void JoinIndex::add(const Batch& batch, Rows rows, const JoinKeys& keys) {
  table_.look_up(keys.batch(), rows, true, entries_.data(), missing_.data());
  for (const Row row : rows) {
    const Record record{shape_.times(batch)[row], shape_.numbers(batch)[row],
                        shape_.stored->make(batch.columns, row, heap_)};
    if (!shape_.waits_for_end)
      arrivals_.push_back({shape_.expires_by_time ? record.time : record.number, entries_[row]});
    if (shape_.spec.by_prefix) prefix_lengths_.insert(keys.last_key().as<Net>()[row].bits);
    Bucket& records = bucket(entries_[row]);
    const bool is_in_order = records.empty() || records.back().time <= record.time;
    records.push_back(record, heap_);
    if (is_in_order) continue;
    in_order_from_ = std::max(in_order_from_, record.number);
    // Times are nearly in order, so a record moves back only a little.
    const std::span<Record> all = records.items();
    for (size_t i = all.size() - 1; shape_.expires_by_time && i > 0 && all[i - 1].time > record.time; --i)
      std::swap(all[i - 1], all[i]);
  }
}

void JoinIndex::complete() {
  if (!shape_.waits_for_end || !shape_.ts_places[1]) return;
  table_.for_each([&](Entry entry) {
    std::ranges::sort(bucket(entry).items(), {},
                      [](const Record& record) { return std::pair(record.time, record.number); });
  });
}

void JoinIndex::expire(int64_t floor) {
  while (!arrivals_.empty() && (arrivals_[0].position < floor || floor == kForever)) drop_oldest();
}

size_t JoinIndex::evict() {
  const size_t count = (arrivals_.size() + 3) / 4;
  for (size_t i = 0; i < count; ++i) drop_oldest();
  return count;
}

void JoinIndex::for_each(const std::function<void(Entry, Records)>& visitor) const {
  table_.for_each([&](Entry entry) { visitor(entry, bucket(entry).items()); });
}

// What is dropped has mostly left the caches, so each of its parts is fetched some records ahead.
void JoinIndex::fetch_oldest() const {
  constexpr size_t kAhead = 6;
  if (arrivals_.size() <= 3 * kAhead) return;
  prefetch(&bucket(arrivals_[3 * kAhead].bucket));
  table_.fetch_bucket(reinterpret_cast<const uint64_t*>(arrivals_[2 * kAhead].bucket));
  prefetch(&bucket(arrivals_[2 * kAhead].bucket).front());
  prefetch(bucket(arrivals_[kAhead].bucket).front().row);
}

void JoinIndex::drop_oldest() {
  fetch_oldest();
  const Entry entry = arrivals_[0].bucket;
  arrivals_.pop_front();
  // The first of the bucket is no later than this record, so it is out of range too.
  Bucket& records = bucket(entry);
  shape_.stored->destroy(records.front().row, heap_);
  records.pop_front();
  if (!records.empty()) return;
  records.release(heap_);
  table_.erase(entry);
}

void JoinIndex::find(JoinKeys& keys, const Batch& batch, Records* found, std::pmr::memory_resource& scratch) {
  for (const Row row : batch.rows) found[row] = {};
  static const std::set<uint64_t> kNoPrefix = {0};
  for (const uint64_t bits : shape_.spec.by_prefix ? prefix_lengths_ : kNoPrefix) {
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
      Record* merged = std::pmr::polymorphic_allocator<Record>(&scratch).allocate(count);
      std::ranges::merge(found[row], more, merged, {}, &Record::number, &Record::number);
      found[row] = {merged, count};
    }
  }
}

}  // namespace tq
