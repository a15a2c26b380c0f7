// The aggregates that give lists: collect and approx_top.
#include <map>

#include "functions/aggregates/adaptor.h"
#include "functions/aggregates/value_table.h"
#include "functions/numbers.h"

namespace tq {
namespace {

// The members that folds over a table of noted values share.
struct NotedValues {
  using State = ValueTable;
  using Input = Record;
  void destroy(State& values, Heap& heap) const { values.clear(heap); }
  void save(const State& values, std::string& out, AggregateContext&) const {
    write_varint(values.table.size(), out);
    for (const ValueNode* node : values.nodes()) {
      write_varint(node->note, out);
      write_varint(node->size, out);
      out += node->bytes().text();
    }
  }
  void load(State& values, Bytes& in, AggregateContext& context) const {
    for (uint64_t left = read_varint(in); left > 0; --left) {
      const uint64_t note = read_varint(in);
      check_stored(std::isfinite(std::bit_cast<double>(note)));  // true of a place and of a weight
      values.claim(read_bytes(in, read_varint(in)), context.heap).note = note;
    }
  }
  Type element;
  size_t limit;
};

// A value's note is its place in the list.
struct Collect : NotedValues {
  static constexpr bool kMergesExactly = true;
  void add(State& values, Bytes value, Heap& heap) const {
    if (values.table.size() >= limit) return;
    ValueNode& node = values.claim(value, heap);
    if (node.note == 0) node.note = values.table.size();
  }
  static std::vector<ValueNode*> in_order(const State& values) {
    std::vector<ValueNode*> nodes = values.nodes();
    std::ranges::sort(nodes, {}, &ValueNode::note);
    return nodes;
  }
  void update(State& values, Record record, AggregateContext& context) const {
    add(values, encode_values(record, 1).value_or(Bytes{}), context.heap);
  }
  void merge(State& values, const State& later, AggregateContext& context) const {
    for (const ValueNode* node : in_order(later)) add(values, node->bytes(), context.heap);
  }
  std::optional<List> finish(const State& values, AggregateContext& context) const {
    return decode_list(element, in_order(values), context.arena);
  }
};

// In approx_top, a value's note is its weight, as a float.
double weight_of(const ValueNode* node) { return std::bit_cast<double>(node->note); }
void add_weight(ValueNode& node, double weight) {
  node.note = std::bit_cast<uint64_t>(std::min(weight_of(&node) + weight, std::numeric_limits<double>::max()));
}

// 0 for a record that does not count.
double weight_of(const Record& record) {
  if (record.args.size() < 3) return 1;
  const double weight = record.args[2].as<double>()[record.row];
  return weight > 0 && std::isfinite(weight) ? weight : 0;
}

struct HeavierFirst {
  bool operator()(const ValueNode* a, const ValueNode* b) const {
    return weight_of(a) != weight_of(b) ? weight_of(a) > weight_of(b) : a->bytes() < b->bytes();
  }
};

// Exact, since a moving window keeps its records anyway.
struct MovingTop {
  using Ranked = std::pmr::map<ValueNode*, uint64_t, HeavierFirst>;  // with the number of each value's records
  struct State {
    ValueTable values;
    Ranked* ranked;
  };
  struct Ticket {
    ValueNode* node;
    double weight;
  };
  using Input = Record;

  static void change(State& state, ValueNode& node, double weight, int records, Heap& heap) {
    const auto old = state.ranked->extract(&node);
    const uint64_t count = (old ? old.mapped() : 0) + records;
    if (count == 0) return state.values.erase(node, heap);
    add_weight(node, weight);
    state.ranked->emplace(&node, count);
  }
  Ticket update(State& state, Record record, AggregateContext& context) const {
    const double weight = weight_of(record);
    if (weight == 0) return {};
    if (!state.ranked) state.ranked = new (context.heap.take(sizeof(Ranked))) Ranked(&context.heap);
    ValueNode& node = state.values.claim(encode_values(record, 1).value_or(Bytes{}), context.heap);
    change(state, node, weight, 1, context.heap);
    return {&node, weight};
  }
  void remove(State& state, Ticket ticket, AggregateContext& context) const {
    if (ticket.node) change(state, *ticket.node, -ticket.weight, -1, context.heap);
  }
  std::optional<List> finish(const State& state, AggregateContext& context) const {
    if (!state.ranked) return std::nullopt;
    std::vector<ValueNode*> top;
    for (auto entry = state.ranked->begin(); entry != state.ranked->end() && top.size() < limit; ++entry) {
      top.push_back(entry->first);
    }
    return decode_list(element, top, context.arena);
  }
  void destroy(State& state, Heap& heap) const {
    if (!state.ranked) return;
    state.ranked->~Ranked();
    heap.give_back(state.ranked, sizeof(Ranked));
    state.values.clear(heap);
  }
  Type element;
  size_t limit;
};

// Misra and Gries's summary, pruned in batches: at twice `kept()` values, all lose the weight of the middle one. A
// value's weight is then short by at most 1/kept() of the total.
struct ApproxTop : NotedValues {
  size_t kept() const { return std::max<size_t>(384, 16 * limit); }
  void add(State& values, Bytes value, double weight, Heap& heap) const {
    add_weight(values.claim(value, heap), weight);
    if (values.table.size() >= 2 * kept()) prune(values, heap);
  }
  void prune(State& values, Heap& heap) const {
    // The weights are copied so that selecting among them stays in the cache.
    using Weighed = std::pair<double, SlotTable::Slot>;
    std::vector<Weighed> all;
    all.reserve(values.table.size());
    for (const SlotTable::Slot& slot : values.table.take_all()) all.emplace_back(weight_of(ValueNode::of(slot)), slot);
    const auto middle = all.begin() + static_cast<ptrdiff_t>(kept());
    std::ranges::nth_element(all, middle, [](const Weighed& a, const Weighed& b) {
      return a.first != b.first ? a.first > b.first : HeavierFirst()(ValueNode::of(a.second), ValueNode::of(b.second));
    });
    for (const auto& [weight, slot] : std::span(all.begin(), middle)) {
      add_weight(*ValueNode::of(slot), -middle->first);
      values.table.put_back(slot);
    }
    for (const auto& [weight, slot] : std::span(middle, all.end())) ValueNode::of(slot)->free(heap);
  }
  void update(State& values, Record record, AggregateContext& context) const {
    const double weight = weight_of(record);
    if (weight > 0) add(values, encode_values(record, 1).value_or(Bytes{}), weight, context.heap);
  }
  void merge(State& values, const State& later, AggregateContext& context) const {
    // The order of a table differs from run to run, and a result must not.
    std::vector<ValueNode*> nodes = later.nodes();
    std::ranges::sort(nodes, HeavierFirst());
    for (const ValueNode* node : nodes) add(values, node->bytes(), weight_of(node), context.heap);
  }
  std::optional<List> finish(const State& values, AggregateContext& context) const {
    std::vector<ValueNode*> nodes = values.nodes();
    const size_t size = std::min(limit, nodes.size());
    std::ranges::partial_sort(nodes, nodes.begin() + static_cast<ptrdiff_t>(size), HeavierFirst());
    return decode_list(element, std::span(nodes).first(size), context.arena);
  }
  MovingTop moving() const { return {element, limit}; }
};

NotedValues list_shape(Arguments args) {
  if (args[0].type->element) throw ArgumentError(0, "a list cannot hold a list", "`unnest` it first");
  const double limit =
      constant_number(args, 1, 1, 1e6, "the length of the list must be a constant from 1 to 1,000,000");
  return {args[0].type, static_cast<size_t>(limit)};
}

size_t node_bytes(Type type) { return 32 + sizeof(ValueNode) + (type->borrows() ? 32 : type->width); }

std::optional<AggregateOverload> resolve_collect(Arguments args) {
  if (args.size() != 2 || args[0].type == kPacket) return std::nullopt;
  const Collect fold{list_shape(args)};
  return make_aggregate(list_of(fold.element), fold, {}, fold.limit * node_bytes(fold.element));
}

std::optional<AggregateOverload> resolve_approx_top(Arguments args) {
  if (args.size() < 2 || args.size() > 3 || args[0].type == kPacket) return std::nullopt;
  if (args.size() == 3 && !converts(args[2].type, kFloat)) return std::nullopt;
  const ApproxTop fold{list_shape(args)};
  std::vector<Type> parameters = {args[0].type, args[1].type, kFloat};
  parameters.resize(args.size());
  return make_aggregate(list_of(fold.element), fold, parameters, 2 * fold.kept() * node_bytes(fold.element));
}

const bool kCollectionsDefined[] = {
    define_aggregate("collect(x, n)", "A list of the first n different values", resolve_collect),
    define_aggregate("approx_top(x, k[, weight])",
                     "A list of the k most frequent or heaviest values, heaviest first, in bounded memory",
                     resolve_approx_top, {.ignores_order = true}),
};

}  // namespace
}  // namespace tq
