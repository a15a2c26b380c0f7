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
  Bytes bytes() const { return {reinterpret_cast<const uint8_t*>(this + 1), size}; }
};

// A set of such values. Its slots hold their hashes and nodes.
struct ValueTable {
  // A new node's note is 0.
  ValueNode& claim(Bytes value, Heap& heap);
  void erase(ValueNode& node, Heap& heap);
  template <class Predicate>
  void keep_if(const Predicate& is_kept, Heap& heap) {
    table.keep_if([&](const SlotTable::Slot& slot) {
      ValueNode* node = ValueNode::of(slot);
      if (is_kept(*node)) return true;
      heap.give_back(node, sizeof(ValueNode) + node->size);
      return false;
    });
  }
  void clear(Heap& heap);
  std::vector<ValueNode*> nodes() const;

  SlotTable table;
};

// The first `count` arguments as one value of a ValueTable, valid until the thread's next call; nothing if one is null.
std::optional<Bytes> encode_values(const Record& record, size_t count);

// A list of the nodes' values; null if there are none.
std::optional<List> decode_list(Type element, std::span<ValueNode* const> nodes, Arena& arena);

}  // namespace tq
