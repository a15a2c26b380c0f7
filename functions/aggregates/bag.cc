#include "functions/aggregates/bag.h"

#include <array>

namespace tq {
namespace {

using Slot = SlotTable::Slot;

BagEntry entry_of(const Slot& slot, bool is_node) {
  return is_node ? BagEntry{slot.key, ValueNode::of(slot)->bytes(), 1} : BagEntry{slot.key, {}, slot.value};
}

// Finds the word a byte at a time, from the highest that varies, and so needs no sorted copy.
uint64_t select_by_radix(std::span<const Slot> slots, uint64_t rank) {
  uint64_t all = ~0ULL;
  uint64_t any = 0;
  for (const Slot& slot : slots) {
    if (!slot.value) continue;
    all &= slot.key;
    any |= slot.key;
  }
  uint64_t word = all;
  for (int shift = 56; shift >= 0; shift -= 8) {
    if (((all ^ any) >> shift & 0xff) == 0) continue;
    std::array<uint64_t, 256> counts{};
    for (const Slot& slot : slots) counts[slot.key >> shift & 0xff] += (slot.key ^ word) >> shift >> 8 ? 0 : slot.value;
    uint64_t byte = 0;
    while (byte < 255 && rank > counts[byte]) rank -= counts[byte++];
    word |= byte << shift;
  }
  return word;
}

uint64_t select_word(std::span<const Slot> slots, uint64_t rank) {
  std::array<Slot, 64> sorted;
  if (slots.size() > sorted.size()) return select_by_radix(slots, rank);
  Slot* end = std::ranges::copy_if(slots, sorted.data(), &Slot::value).out;
  std::ranges::sort(sorted.data(), end, {}, &Slot::key);
  const Slot* slot = sorted.data();
  for (; slot + 1 < end && rank > slot->value; ++slot) rank -= slot->value;
  return slot->key;
}

}  // namespace

void Bag::merge(const Bag& other, AggregateContext& context) {
  holds_nodes_ |= other.holds_nodes_;
  if (other.runs_) runs(context.heap).share(*other.runs_);
  // Filling a smaller table in the order of a larger one would pile its keys up.
  values_.table.reserve(other.values_.table.size(), context.heap);
  for (const Slot& slot : other.values_.table.slots()) {
    if (!slot.value) continue;
    holds_nodes_ ? add(ValueNode::of(slot)->bytes(), context.heap) : add(slot.key, slot.value, context.heap);
  }
}

void Bag::clear_table(Heap& heap) { holds_nodes_ ? values_.clear(heap) : values_.table.clear(heap); }

void Bag::destroy(Heap& heap) {
  clear_table(heap);
  if (runs_) std::pmr::polymorphic_allocator<>(&heap).delete_object(runs_);
}

SortedRuns& Bag::runs(Heap& heap) {
  if (!runs_) runs_ = std::pmr::polymorphic_allocator<>(&heap).new_object<SortedRuns>(heap, holds_nodes_);
  return *runs_;
}

SortedRuns& Bag::flush(AggregateContext& context) {
  if (values_.table.size() == 0) return runs(context.heap);
  // The table is sorted where it is: memory is short.
  const std::span<Slot> slots = values_.table.slots();
  const std::span<Slot> full(slots.begin(), std::partition(slots.begin(), slots.end(), std::mem_fn(&Slot::value)));
  std::ranges::sort(full, [](const Slot& a, const Slot& b) {
    return a.key != b.key ? a.key < b.key : a.value != b.value && ValueNode::of(a)->bytes() < ValueNode::of(b)->bytes();
  });
  SortedRuns::Writer run(holds_nodes_, *context.spill);
  for (const Slot& slot : full) run.write(entry_of(slot, holds_nodes_));
  clear_table(context.heap);
  runs(context.heap).add(run, *context.spill);
  return *runs_;
}

void Bag::shed(AggregateContext& context) {
  constexpr size_t kSmallestRun = 13;
  if (values_.table.size() >= kSmallestRun) flush(context);
}

uint64_t Bag::count_distinct(AggregateContext& context) {
  if (!runs_) return values_.table.size();
  uint64_t count = 0;
  flush(context).for_each(*context.spill, [&](const BagEntry&) { return ++count; });
  return count;
}

std::optional<uint64_t> Bag::word_at(const std::function<uint64_t(uint64_t)>& rank_of, AggregateContext& context) {
  if (runs_) {
    uint64_t rank = rank_of(flush(context).total());
    uint64_t word = 0;
    runs_->for_each(*context.spill, [&](const BagEntry& entry) {
      word = entry.key;
      rank -= std::min(rank, entry.count);
      return rank > 0;
    });
    return word;
  }
  uint64_t total = 0;
  for (const Slot& slot : values_.table.slots()) total += slot.value;
  if (total == 0) return std::nullopt;
  return select_word(values_.table.slots(), rank_of(total));
}

// Each entry is a count and a word, or a size plus 1 and that many bytes. A zero ends them.
void Bag::save(std::string& out, AggregateContext& context) {
  const auto write = [&](const BagEntry& entry) {
    write_varint(holds_nodes_ ? entry.value.size + 1 : entry.count, out);
    holds_nodes_ ? void(out += entry.value.text()) : write_cell(kUInt, &entry.key, out);
    return true;
  };
  write_varint(holds_nodes_, out);
  if (runs_) runs_->for_each(*context.spill, write);
  for (const Slot& slot : values_.table.slots()) {
    if (slot.value) write(entry_of(slot, holds_nodes_));
  }
  write_varint(0, out);
}

void Bag::load(Bytes& in, bool holds_words, Heap& heap) {
  constexpr uint64_t kLargestCount = 1ULL << 48;
  const bool nodes = read_varint(in);
  while (const uint64_t number = read_varint(in)) {
    check_stored(nodes != holds_words && number <= kLargestCount);
    nodes ? add(read_bytes(in, number - 1), heap) : add(tq::load<uint64_t>(read_bytes(in, 8).data), number, heap);
  }
}

}  // namespace tq
