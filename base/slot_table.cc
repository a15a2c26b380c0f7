#include "base/slot_table.h"

#include <algorithm>

namespace tq {

void SlotTable::reserve(size_t size, Heap& heap) {
  if (has_room_for(size)) return;
  SlotTable larger{};
  for (larger.capacity_ = 2; !larger.has_room_for(size);) larger.capacity_ *= 2;
  larger.slots_ = static_cast<Slot*>(heap.take(larger.capacity_ * sizeof(Slot)));
  larger.size_ = size_;
  std::ranges::fill(larger.slots(), Slot{});
  for (const Slot& slot : slots()) {
    if (slot.value) larger.probe(slot.key, [](uint64_t) { return false; }) = slot;
  }
  clear(heap);
  *this = larger;
}

std::vector<SlotTable::Slot> SlotTable::take_all() {
  std::vector<Slot> taken(size_ + 1);
  size_t count = 0;
  for (Slot& slot : slots()) {
    taken[count] = slot;
    count += std::exchange(slot.value, 0) != 0;
  }
  taken.resize(std::exchange(size_, 0));
  return taken;
}

void SlotTable::clear(Heap& heap) {
  if (slots_) heap.give_back(slots_, capacity_ * sizeof(Slot));
  *this = {};
}

// Moves later slots back into the hole, so that no probe ends early.
void SlotTable::erase(uint64_t key, uint64_t value) {
  const size_t mask = capacity_ - 1;
  size_t hole = &probe(key, [value](uint64_t other) { return other == value; }) - slots_;
  for (size_t i = (hole + 1) & mask; slots_[i].value; i = (i + 1) & mask) {
    if (((i - home_of(slots_[i].key)) & mask) < ((i - hole) & mask)) continue;
    slots_[hole] = slots_[i];
    hole = i;
  }
  slots_[hole] = {};
  --size_;
}

}  // namespace tq
