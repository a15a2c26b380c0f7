// count_distinct, and approx_distinct, which is a HyperLogLog.
#include <array>
#include <cmath>

#include "functions/aggregates/adaptor.h"
#include "functions/aggregates/bag.h"

namespace tq {
namespace {

// Notes how many records of the window have each value.
struct MovingDistinct {
  using State = ValueTable;
  using Input = Record;
  ValueNode* update(State& values, Record record, AggregateContext& context) const {
    const std::optional<Bytes> value = encode_values(record, record.args.size());
    return value ? add(values, *value, context.heap) : nullptr;
  }
  static ValueNode* add(State& values, Bytes value, Heap& heap) {
    ValueNode& node = values.claim(value, heap);
    ++node.note;
    return &node;
  }
  void save_ticket(const ValueNode* node, std::string& out) const {
    write_varint(node ? node->size + 1 : 0, out);
    if (node) out += node->bytes().text();
  }
  ValueNode* reload(State& values, Bytes& in, AggregateContext& context) const {
    const size_t size = read_varint(in);
    return size ? add(values, read_bytes(in, size - 1), context.heap) : nullptr;
  }
  void remove(State& values, ValueNode* node, AggregateContext& context) const {
    if (node && --node->note == 0) values.erase(*node, context.heap);
  }
  uint64_t finish(const State& values, AggregateContext&) const { return values.table.size(); }
  void destroy(State& values, Heap& heap) const { values.clear(heap); }
};

struct CountDistinct : BagFold {
  using Input = Record;
  void update(Bag& bag, Record record, AggregateContext& context) const {
    if (holds_words) return bag.add(record.args[0].as<uint64_t>()[record.row], 1, context.heap);
    if (const std::optional<Bytes> value = encode_values(record, record.args.size())) bag.add(*value, context.heap);
  }
  uint64_t finish(Bag& bag, AggregateContext& context) const { return bag.count_distinct(context); }
  MovingDistinct moving() const { return {}; }
};

// 2^14 registers, for a standard error of 0.81%.
class HyperLogLog {
 public:
  static constexpr size_t kIndexBits = 14;
  static constexpr size_t kRegisters = 1 << kIndexBits;
  static constexpr size_t kRankBits = 64 - kIndexBits;

  void add(uint64_t hash) { raise(hash >> kRankBits, std::countl_zero(hash << kIndexBits | kRegisters / 2) + 1); }
  void merge(Bytes registers) {
    for (size_t i = 0; i < kRegisters; ++i) raise(i, std::min<size_t>(registers[i], kRankBits + 1));
  }
  Bytes registers() const { return {ranks_.data(), kRegisters}; }

  // Ertl's improved estimator (arXiv:1702.01284), which has no bias to correct. Its term for full registers is left
  // out: it matters only near 2^64 values.
  uint64_t estimate() const {
    double sum = 0;
    for (size_t rank = kRankBits + 1; rank >= 1; --rank) sum = (sum + histogram_[rank]) / 2;
    double empty = histogram_[0] / double{kRegisters};
    double sigma = empty;
    for (double weight = 1; empty > 1e-30 && empty < 1; weight *= 2) {
      empty *= empty;
      sigma += empty * weight;
    }
    return std::llround(kRegisters / (2 * std::log(2.0)) * kRegisters / (sum + kRegisters * sigma));
  }

 private:
  void raise(size_t index, size_t rank) {
    if (rank <= ranks_[index]) return;
    --histogram_[ranks_[index]];
    ++histogram_[rank];
    ranks_[index] = rank;
  }

  std::array<uint8_t, kRegisters> ranks_{};
  std::array<uint16_t, kRankBits + 2> histogram_{kRegisters};
};

// Keeps the hashes themselves until they take as much room as the registers. Either way, the state depends only on
// the set of values.
struct ApproxDistinct {
  static constexpr bool kMergesExactly = true;
  static constexpr size_t kMostHashes = 768;
  struct State {
    SlotTable hashes;
    HyperLogLog* sketch;
  };
  using Input = Record;

  static HyperLogLog& sketch_of(State& state, Heap& heap) {
    if (state.sketch) return *state.sketch;
    state.sketch = new (heap.take(sizeof(HyperLogLog))) HyperLogLog;
    for (const SlotTable::Slot& slot : state.hashes.slots()) {
      if (slot.value) state.sketch->add(slot.key);
    }
    state.hashes.clear(heap);
    return *state.sketch;
  }
  static void add(State& state, uint64_t hash, Heap& heap) {
    if (state.sketch) return state.sketch->add(hash);
    state.hashes.add(hash, 1, heap);
    if (state.hashes.size() == kMostHashes) sketch_of(state, heap);
  }

  void update(State& state, Record record, AggregateContext& context) const {
    uint64_t hash = 1;  // not the seed of hash() or of sampling, whose choices would then bias the count
    for (size_t arg = 0; arg < record.args.size(); ++arg) {
      if (!record.cell(arg)) return;
      hash = hash_cell(record.args[arg].type, record.cell(arg), hash);
    }
    add(state, hash_bytes({reinterpret_cast<const uint8_t*>(&hash), sizeof hash}, 0), context.heap);
  }
  void merge(State& state, const State& later, AggregateContext& context) const {
    if (later.sketch) sketch_of(state, context.heap).merge(later.sketch->registers());
    for (const SlotTable::Slot& slot : later.hashes.slots()) {
      if (slot.value) add(state, slot.key, context.heap);
    }
  }
  uint64_t finish(const State& state, AggregateContext&) const {
    return state.sketch ? std::max<uint64_t>(state.sketch->estimate(), kMostHashes) : state.hashes.size();
  }
  void destroy(State& state, Heap& heap) const {
    state.hashes.clear(heap);
    if (state.sketch) heap.give_back(state.sketch, sizeof(HyperLogLog));
  }
  void save(const State& state, std::string& out, AggregateContext&) const {
    write_varint(state.sketch ? kMostHashes : state.hashes.size(), out);
    if (state.sketch) out += state.sketch->registers().text();
    for (const SlotTable::Slot& slot : state.hashes.slots()) {
      if (slot.value) write_cell(kUInt, &slot.key, out);
    }
  }
  void load(State& state, Bytes& in, AggregateContext& context) const {
    const uint64_t count = read_varint(in);
    if (count >= kMostHashes) return sketch_of(state, context.heap).merge(read_bytes(in, HyperLogLog::kRegisters));
    for (uint64_t i = 0; i < count; ++i) add(state, tq::load<uint64_t>(read_bytes(in, 8).data), context.heap);
  }
  MovingDistinct moving() const { return {}; }
};

std::optional<AggregateOverload> resolve_count_distinct(Arguments args) {
  if (args.empty()) return std::nullopt;
  const Storage storage = args[0].type->storage;
  const bool is_word = args.size() == 1 && (storage == Storage::Int || storage == Storage::UInt);
  size_t bytes = is_word ? 32 : 32 + sizeof(ValueNode);
  for (const Argument& arg : args) bytes += is_word ? 0 : arg.type->borrows() ? 32 : arg.type->width;
  return make_aggregate(kInt, CountDistinct{{is_word}}, {}, bytes, true);
}

std::optional<AggregateOverload> resolve_approx_distinct(Arguments args) {
  if (args.empty()) return std::nullopt;
  return make_aggregate(kInt, ApproxDistinct{}, {}, 20 << 10);
}

const bool kDistinctDefined[] = {
    define_aggregate("count_distinct(x, ...)",
                     "The number of different values, or of combinations with no null, exactly", resolve_count_distinct,
                     {.ignores_order = true, .bounded_form = "approx_distinct"}),
    define_aggregate("approx_distinct(x, ...)", "count_distinct in at most 20 KiB, with a standard error of 0.8%",
                     resolve_approx_distinct, {.ignores_order = true}),
};

}  // namespace
}  // namespace tq
