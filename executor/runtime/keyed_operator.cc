#include "executor/runtime/keyed_operator.h"

#include "plan/selection.h"
#include "types/cell_ops.h"

namespace tq {
namespace {

bool reads_only_a_table(const Node* node) {
  while (node->inputs.size() == 1) node = node->input().node;
  return node->is<TableSpec>();
}

}  // namespace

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
    if (output_.demand().holds.contains(own)) demand.holds.insert(own);
  }
  return demand;
}

bool KeyedOperator::is_full(size_t count, Companions companions) const {
  size_t reserved = 0;
  size_t used = 0;
  size_t growth = 0;
  const auto add = [&](const KeyedOperator& each) {
    reserved += each.heap_.reserved();
    used += each.occupied();
    growth += each.growth_for(count) + each.expected_growth();
  };
  add(*this);
  for (const auto& companion : companions) add(*companion);
  return groups_->size() > 0 && runtime_.memory.is_tight(reserved, used, growth);
}

// Each row may make its group copy an array into one twice the size.
size_t KeyedOperator::expected_growth() const {
  const size_t count = groups_->size();
  return count && groups_grow() ? occupied() / count * (std::min(count, kBatchCapacity) + 1) : 0;
}

// By --spill-after.
bool KeyedOperator::has_too_many_groups() const {
  return reads_[0].keys && runtime_.options.spill_after && groups_->size() >= runtime_.options.spill_after;
}

// Returns whether shedding will do. If it frees little, it is the number of groups that is too great.
bool KeyedOperator::shed_for(size_t count) {
  // Each shed visits every group, so the next waits until they have grown by this much.
  const size_t step = runtime_.memory.share() / 3;
  if (heap_.live() + expected_growth() < next_shed_)
    return groups_->table().growth_for(count) <= count * groups_->table().entry_size() + step;
  const size_t before = heap_.live();
  shed();
  next_shed_ = heap_.live() + std::max(step, heap_.live() / 8);
  return heap_.live() <= before / 2;
}

bool KeyedOperator::make_room(size_t count, Companions companions) {
  if (runtime_.options.spill_after && can_shed()) shed();
  const bool lacks_room = is_full(count, companions) && !(can_shed() && shed_for(count));
  const bool will_lack_room =
      heap_.live() > runtime_.memory.share() && groups_->size() * group_growth() > runtime_.budget.limit();
  return !reads_[0].keys || !(lacks_room || will_lack_room || has_too_many_groups());
}

void KeyedOperator::spill(SpillTarget& target, bool may_move) {
  if (std::exchange(admits_, false) && may_move && groups_grow()) move_groups(target);
}

// The few heaviest groups stay. Dividing the keys would not make them smaller, and each is copied whole to be moved.
void KeyedOperator::move_groups(SpillTarget& target) {
  const uint64_t most_that_stay = runtime_.options.spill_after ? 2 : 32;
  uint64_t total = 0;
  groups_->for_each([&](Entry entry) { total += weight_of(entry) == kImmovable ? 0 : weight_of(entry); });
  const auto moves = [&](Entry entry) { return weight_of(entry) <= total / most_that_stay; };
  std::string saved;
  groups_->for_each([&](Entry entry) {
    if (!moves(entry)) return;
    const auto* key = reinterpret_cast<const uint64_t*>(entry);
    saved.assign(reinterpret_cast<const char*>(entry), layout_->words() * 8);
    if (layout_->has_blob()) saved += layout_->blob(key).text();
    save_group(entry, saved);
    target.add_group(Bytes::of(saved), target.hash_of(key));
  });
  groups_->erase_if(moves, [this](Entry entry) { release_group(entry); });
  heap_.coalesce();
}

void KeyedOperator::add_group(Bytes saved) {
  std::vector<uint64_t> key(layout_->words());
  std::memcpy(key.data(), read_bytes(saved, key.size() * 8).data, key.size() * 8);
  if (layout_->has_blob()) store(&key[key.size() - 2], read_bytes(saved, layout_->blob(key.data()).size));
  load_group(groups_->add(key.data()), saved);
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
  if (count == 0 || policy == Overflow::Spill || policy == Overflow::Fail) return true;
  const bool lacks_room = is_full(count) || has_too_many_groups();
  // A table is never cut short, nor the order lost by which a join finds the longest prefix.
  if (lacks_room && reads_only_a_table(&node_)) return true;
  if (policy == Overflow::Evict) {
    if (lacks_room) evict_oldest();
    while (groups_grow() && is_full(count)) evict_oldest();
    return true;
  }
  admits_ = !lacks_room;
  return admits_ || !groups_grow() || !runtime_.memory.is_exhausted(heap_.reserved(), occupied(), expected_growth());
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
  output_.advance(output_watermark());
}

}  // namespace tq
