#include "executor/runtime/keyed_operator.h"

#include "plan/selection.h"

namespace tq {

KeyedOperator::KeyedOperator(const Node& node, const Demand& demand, Runtime& runtime)
    : UnaryOperator(node, demand, runtime),
      shed_file_(runtime.options.temp_dir, runtime.report),
      evicts_(runtime.options.overflow == Overflow::Evict) {
  const Port& port = node.input();
  std::vector<KeyLayout::Key> keys;
  if (port.window) keys.push_back({port.window->type, 64, false, reads_[0].add(port.window)});
  for (const Expr key : port.keys) keys.push_back({key->type, key->bits, true, reads_[0].add(key)});
  layout_.emplace(keys);
  if (!keys.empty()) reads_[0].keys = layout_;
}

void KeyedOperator::create_groups(size_t payload_size, bool ordered) {
  const size_t header = evicts_ ? sizeof tick_ : 0;
  groups_.emplace(*layout_, Groups::Options{header + payload_size, port().window != nullptr, ordered || evicts_},
                  heap_);
  payload_offset_ = groups_->offset() + header;
}

Demand KeyedOperator::own_demand() const {
  Demand demand{output_.demand().columns};
  for (const Expr own : node_.outputs) {
    if (output_.demand().closes.contains(own)) demand.closes.insert(own);
  }
  return demand;
}

bool KeyedOperator::is_full(size_t growth) {
  const size_t occupied = heap_.live() - groups_->table().unused_bytes();
  return groups_->size() > 0 && runtime_.is_tight(heap_, occupied, growth + expected_growth());
}

size_t KeyedOperator::group_growth() const {
  constexpr size_t kUnshedBytes = 1024;
  size_t bytes = 0;
  for (const AggregateCall& call : node_.aggregates)
    bytes += call.overload.grows ? kUnshedBytes : call.overload.heap_bytes;
  return bytes;
}

bool KeyedOperator::needs_to_spill(size_t count) {
  const size_t limit = runtime_.budget.limit();
  const size_t forced = runtime_.options.spill_after;
  const size_t growth = reads_[0].keys ? groups_->table().growth_for(count) : 0;
  bool full = is_full(growth);
  if (groups_grow() && (forced || (full && heap_.live() + expected_growth() >= next_shed_))) {
    const size_t before = heap_.live();
    shed();
    next_shed_ = heap_.live() + limit / 16;
    // If little could be shed, it is the number of groups that is too great.
    full = full && heap_.live() > before / 2;
  } else if (groups_grow()) {
    full = full && growth > count * groups_->table().entry_size() + limit / 16;
  }
  // What cannot be shed grows too, in every group that has been admitted.
  full |= heap_.live() > limit / 6 && groups_->size() * group_growth() > limit;
  return reads_[0].keys && (full || (forced && groups_->size() >= forced));
}

void KeyedOperator::evict_oldest() {
  // A histogram of ages finds the oldest quarter without sorting.
  constexpr size_t kBins = 256;
  uint64_t oldest = tick_;
  groups_->for_each([&](Entry entry) { oldest = std::min(oldest, last_used(entry)); });
  const auto bin_of = [&, width = (tick_ - oldest) / kBins + 1](Entry entry) {
    return (last_used(entry) - oldest) / width;
  };
  std::array<size_t, kBins> counts{};
  groups_->for_each([&](Entry entry) { ++counts[bin_of(entry)]; });
  size_t wanted = groups_->size() / 4 + 1;
  size_t last_bin = 0;
  for (; counts[last_bin] < wanted; ++last_bin) wanted -= counts[last_bin];
  std::pmr::vector<Entry> victims(&heap_);
  victims.reserve(groups_->size() / 4 + 1);
  groups_->for_each([&](Entry entry) {
    if (bin_of(entry) < last_bin || (bin_of(entry) == last_bin && wanted && wanted--)) victims.push_back(entry);
  });
  runtime_.report.evicted.add(node_.label, victims.size());
  evict(victims);
}

bool KeyedOperator::apply_policy(size_t count) {
  const Overflow policy = runtime_.options.overflow;
  const auto full = [&] {
    const size_t forced = runtime_.options.spill_after;
    return is_full(reads_[0].keys ? groups_->table().growth_for(count) : 0) ||
           (forced && reads_[0].keys && groups_->size() >= forced);
  };
  if (count && policy == Overflow::Evict && full()) evict_oldest();
  if (count && policy == Overflow::Drop) {
    admits_ = !full();
    const Budget& budget = runtime_.budget;
    return admits_ || !groups_grow() || budget.used() + expected_growth() < budget.limit() / 8 * 7;
  }
  return true;
}

void KeyedOperator::fetch_closing(const Batch& batch) const {
  const KeyTable& windows = groups_->windows();
  for (const auto fetch : {&KeyTable::fetch_bucket, &KeyTable::fetch_entry}) {
    for (const Mark& mark : batch.marks) {
      if (mark.closes(port().window)) (windows.*fetch)(reinterpret_cast<const uint64_t*>(&mark.value));
    }
  }
}

void KeyedOperator::push(const Batch& batch) {
  Batch admitted = batch;
  if (!apply_policy(batch.rows.size())) admitted.rows = {};
  const bool adds = admits_ || !batch.keys;
  const Rows missing = groups_->look_up(batch.keys, admitted.rows, adds, entries_.data(), missing_.data());
  refused_ = adds ? Rows() : missing;
  if (!refused_.empty()) admitted.rows = rows_without(admitted.rows, refused_, admitted_.data());
  if (runtime_.options.overflow == Overflow::Drop && admitted.rows.size() < batch.rows.size()) {
    runtime_.report.dropped.add(node_.label, batch.rows.size() - admitted.rows.size());
  }
  if (evicts_) {
    for (const Row row : admitted.rows) last_used(entries_[row]) = ++tick_;
  }
  fetch_closing(batch);
  process(admitted, adds ? missing : Rows());
}

void KeyedOperator::advance(Stamp stamp) {
  if (stamp <= now_) return;
  pass_time(stamp);
  now_ = stamp;
  output_.advance(stamp);
}

}  // namespace tq
