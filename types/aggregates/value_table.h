// The small hash tables that aggregates keep for each group. Zero bytes are an empty table.
#pragma once

#include "base/hash.h"
#include "types/aggregates/fold.h"

namespace tq {

// Open addressing over pairs of words.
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
  // Counts a key.
  void add(uint64_t key, uint64_t count, Heap& heap) {
    claim(key, heap, [](uint64_t) { return true; }).value += count;
  }
  void erase(uint64_t key, uint64_t value);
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

// A value in the form that write_cell() gives, with a word for its table's owner.
struct ValueNode {
  uint64_t note;
  uint64_t size;

  static ValueNode* of(const SlotTable::Slot& slot) { return load<ValueNode*>(&slot.value); }
  Bytes bytes() const { return {reinterpret_cast<const uint8_t*>(this + 1), size}; }
};

// A set of such values. Its slots hold their hashes and nodes.
struct ValueTable {
  // A new node's note is 0.
  ValueNode& claim(Bytes value, Heap& heap);
  void erase(ValueNode& node, Heap& heap);
  void clear(Heap& heap);
  std::vector<ValueNode*> nodes() const;

  SlotTable table;
};

// The first `count` arguments as one value of a ValueTable, valid until the thread's next call; nothing if one is null.
std::optional<Bytes> encode_values(const Record& record, size_t count);

// A list of the nodes' values; null if there are none.
std::optional<List> decode_list(Type element, std::span<ValueNode* const> nodes, Arena& arena);

}  // namespace tq
