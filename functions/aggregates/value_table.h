// The sets of values that aggregates keep for each group. Zero bytes are an empty set.
#pragma once

#include "base/slot_table.h"
#include "functions/aggregates/fold.h"

namespace tq {

// A value in the form that write_cell() gives, with a word for its table's owner.
struct ValueNode {
  uint64_t note;
  uint64_t size;

  static ValueNode* of(const SlotTable::Slot& slot) { return load<ValueNode*>(&slot.value); }
  void free(Heap& heap) { heap.give_back(this, sizeof(ValueNode) + size); }
  Bytes bytes() const { return {reinterpret_cast<const uint8_t*>(this + 1), size}; }
};

// The key of its slot, which also orders the values that are shed to disk.
uint64_t hash_value(Bytes value);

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
