// A small hash table: open addressing over pairs of words. Zero bytes are an empty table.
#pragma once

#include <span>
#include <vector>

#include "base/hash.h"
#include "base/heap.h"

namespace tq {

class SlotTable {
 public:
  struct Slot {
    uint64_t key;
    uint64_t value;  // 0 in an empty slot
  };

  size_t size() const { return size_; }
  // Every slot, the empty ones too.
  std::span<Slot> slots() const { return {slots_, capacity_}; }

  // The slot of a key for which `matches(value)` holds. If it is new, the caller must give it a value.
  template <class Matches>
  Slot& claim(uint64_t key, Heap& heap, const Matches& matches) {
    Slot* slot = slots_ ? &probe(key, matches) : nullptr;
    if (slot && slot->value) return *slot;
    if (!has_room_for(size_ + 1)) {
      reserve(size_ + 1, heap);
      slot = &probe(key, matches);
    }
    ++size_;
    slot->key = key;
    return *slot;
  }
  // Null if there is none.
  template <class Matches>
  Slot* find(uint64_t key, const Matches& matches) const {
    Slot* slot = slots_ ? &probe(key, matches) : nullptr;
    return slot && slot->value ? slot : nullptr;
  }
  // Where the search for a key starts, for prefetching; null if the table is empty.
  const Slot* home(uint64_t key) const { return slots_ ? slots_ + home_of(key) : nullptr; }
  // Counts a key.
  void add(uint64_t key, uint64_t count, Heap& heap) {
    claim(key, heap, [](uint64_t) { return true; }).value += count;
  }
  void erase(uint64_t key, uint64_t value);
  // Empties the table but keeps its room, and returns what it held. With put_back(), that beats erasing many.
  std::vector<Slot> take_all();
  void put_back(const Slot& slot) {
    probe(slot.key, [](uint64_t) { return false; }) = slot;
    ++size_;
  }
  void reserve(size_t size, Heap& heap);
  void clear(Heap& heap);

 private:
  bool has_room_for(size_t size) const { return size * 4 <= size_t{capacity_} * 3; }
  size_t home_of(uint64_t key) const { return hash_word(key, kSeed) & (capacity_ - 1); }
  template <class Matches>
  Slot& probe(uint64_t key, const Matches& matches) const {
    size_t i = home_of(key);
    while (slots_[i].value && !(slots_[i].key == key && matches(slots_[i].value))) i = (i + 1) & (capacity_ - 1);
    return slots_[i];
  }

  inline static const uint64_t kSeed = run_seed();
  Slot* slots_;
  uint32_t capacity_;
  uint32_t size_;
};

}  // namespace tq
