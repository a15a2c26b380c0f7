#include "types/aggregates/bag.h"

#include <array>

namespace tq {
namespace {

using Slot = SlotTable::Slot;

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
  // Filling a smaller table in the order of a larger one would pile its keys up.
  values_.table.reserve(other.values_.table.size(), context.heap);
  for (const Slot& slot : other.values_.table.slots()) {
    if (!slot.value) continue;
    other.holds_nodes_ ? add(ValueNode::of(slot)->bytes(), context.heap) : add(slot.key, slot.value, context.heap);
  }
}

void Bag::destroy(Heap& heap) { holds_nodes_ ? values_.clear(heap) : values_.table.clear(heap); }

uint64_t Bag::count_distinct(AggregateContext& /*context*/) const { return values_.table.size(); }

std::optional<uint64_t> Bag::word_at(const std::function<uint64_t(uint64_t)>& rank_of, AggregateContext&) const {
  uint64_t total = 0;
  for (const Slot& slot : values_.table.slots()) total += slot.value;
  if (total == 0) return std::nullopt;
  return select_word(values_.table.slots(), rank_of(total));
}

// Each entry is a count and a word, or a size plus 1 and that many bytes. A zero ends them.
void Bag::save(std::string& out, AggregateContext& /*context*/) const {
  write_varint(holds_nodes_, out);
  for (const Slot& slot : values_.table.slots()) {
    if (!slot.value) continue;
    if (holds_nodes_) {
      write_varint(ValueNode::of(slot)->size + 1, out);
      out += ValueNode::of(slot)->bytes().text();
    } else {
      write_varint(slot.value, out);
      write_cell(kUInt, &slot.key, out);
    }
  }
  write_varint(0, out);
}

void Bag::load(Bytes& in, Heap& heap) {
  const bool nodes = read_varint(in);
  while (const uint64_t number = read_varint(in)) {
    nodes ? add(read_bytes(in, number - 1), heap) : add(tq::load<uint64_t>(read_bytes(in, 8).data), number, heap);
  }
}

}  // namespace tq
