#include "functions/aggregates/value_table.h"

namespace tq {
namespace {

// An address is the commonest value, and needs no call to be hashed or compared.
using TwoWords = std::array<uint64_t, 2>;
const uint64_t kValueSeed = run_seed();

bool is_same_value(Bytes a, Bytes b) {
  if (a.size != sizeof(TwoWords) || b.size != sizeof(TwoWords)) return a == b;
  return load<UInt128>(a.data) == load<UInt128>(b.data);
}

}  // namespace

uint64_t hash_value(Bytes value) {
  return value.size == sizeof(TwoWords) ? hash_words(load<TwoWords>(value.data).data(), 2, kValueSeed)
                                        : hash_bytes(value, kValueSeed);
}

ValueNode& ValueTable::claim(Bytes value, Heap& heap) {
  SlotTable::Slot& slot = table.claim(hash_value(value), heap, [value](uint64_t node) {
    return is_same_value(ValueNode::of({0, node})->bytes(), value);
  });
  if (!slot.value) {
    auto* node = new (heap.take(sizeof(ValueNode) + value.size)) ValueNode{0, value.size};
    std::copy_n(value.data, value.size, reinterpret_cast<uint8_t*>(node + 1));
    store(&slot.value, node);
  }
  return *ValueNode::of(slot);
}

void ValueTable::erase(ValueNode& node, Heap& heap) {
  table.erase(hash_value(node.bytes()), reinterpret_cast<uintptr_t>(&node));
  node.free(heap);
}

void ValueTable::clear(Heap& heap) {
  for (const SlotTable::Slot& slot : table.slots()) {
    if (slot.value) ValueNode::of(slot)->free(heap);
  }
  table.clear(heap);
}

std::vector<ValueNode*> ValueTable::nodes() const {
  std::vector<ValueNode*> nodes;
  nodes.reserve(table.size());
  for (const SlotTable::Slot& slot : table.slots()) {
    if (slot.value) nodes.push_back(ValueNode::of(slot));
  }
  return nodes;
}

std::optional<Bytes> encode_values(const Record& record, size_t count) {
  const Type first = record.args[0].type;
  if (count == 1 && !first->borrows() && first != kFloat) {
    return Bytes{static_cast<const uint8_t*>(record.cell(0)), first->width};
  }
  thread_local std::string encoded;
  encoded.clear();
  for (size_t arg = 0; arg < count; ++arg) {
    if (!record.cell(arg)) return std::nullopt;
    write_cell(record.args[arg].type, record.cell(arg), encoded);
  }
  return Bytes::of(encoded);
}

std::optional<List> decode_list(Type element, std::span<ValueNode* const> nodes, Arena& arena) {
  if (nodes.empty()) return std::nullopt;
  auto* cells = arena.array<uint8_t>(nodes.size() * element->width);
  for (size_t i = 0; i < nodes.size(); ++i) {
    Bytes encoded = element->borrows() ? arena.copy(nodes[i]->bytes()) : nodes[i]->bytes();
    read_cell(element, encoded, cells + i * element->width, arena);
  }
  return List{cells, nodes.size()};
}

}  // namespace tq
