#include "optimizer/memory_bounds.h"

#include <fmt/core.h>

#include <cmath>

#include "base/saturate.h"

namespace tq {
namespace {

using BoundKind = MemoryBound::Kind;

// A slot of the index, which is between a third and two thirds full.
constexpr size_t kIndexBytes = 20;
constexpr size_t kTypicalText = 32;
constexpr size_t kTypicalPacket = 700;
// A key of more bits than this bounds nothing that a machine could hold.
constexpr unsigned kMostBoundedBits = 24;

size_t stored_bytes(Expr value) {
  const Type type = value->type;
  return type->width + 1 + (type->kind == Kind::Packet ? kTypicalPacket : type->borrows() ? kTypicalText : 0);
}

unsigned key_bits(Expr key) {
  return key->type->kind == Kind::Bool ? 1 : key->bits < 64 ? key->bits : stored_bytes(key) / 8 * 64;
}

size_t carried_bytes(const Node& node, const Demand& demand) {
  ExprSet carried = demand.columns;
  for (const Expr own : node.added_columns()) carried.erase(own);
  size_t bytes = 0;
  for (const Expr column : carried) bytes += stored_bytes(column);
  return round_up(bytes, 8);
}

const Node* window_operator(const Node& node) {
  const Expr id = node.input().window;
  const Node* above = &node;
  while (id && (above->outputs.empty() || above->outputs[kWindowId] != id)) above = above->input().node;
  return id ? above : nullptr;
}

int64_t lifetime_of(const Node* window) {
  if (!window) return 0;
  if (const auto* time = window->as<TimeWindowSpec>())
    return time->wait == kForever ? 0 : saturated_add(time->size, time->wait);
  const auto* session = window->as<SessionSpec>();
  if (session && (session->idle || session->max)) return session->max ? session->max : session->idle;
  return lifetime_of(window_operator(*window));
}

// How many of its windows can be open at once; 0 if that depends on the data.
double open_windows(const Node* window) {
  if (!window) return 1;
  if (window->input().window || !window->input().keys.empty()) return 0;
  const auto* time = window->as<TimeWindowSpec>();
  if (!time) return 1;
  return time->wait == kForever || !window->input().holds.empty()
             ? 0
             : std::ceil(static_cast<double>(saturated_add(time->size, time->wait)) / static_cast<double>(time->step)) +
                   1;
}

// For an operator with an entry for each substream of each window.
MemoryBound keyed_bound(const Node& node, std::string entry, size_t payload) {
  const Port& port = node.input();
  const Node* window = window_operator(node);
  unsigned bits = 0;
  double values = 1;
  for (const Expr key : port.keys) {
    bits += key_bits(key);
    values *= std::exp2(key_bits(key)) + 1;
  }
  const size_t links = !window ? 0 : port.keys.empty() ? 8 : 24;
  MemoryBound bound{.entry = std::move(entry),
                    .entry_bytes = round_up(bits, 64) / 8 + links + payload + kIndexBytes,
                    .lifetime = lifetime_of(window),
                    .spills = true};
  const bool is_bounded = bits <= kMostBoundedBits && open_windows(window) > 0;
  bound.kind = !is_bounded ? BoundKind::ByData : port.keys.empty() ? BoundKind::Fixed : BoundKind::ByKey;
  bound.most_entries = is_bounded ? values * open_windows(window) : 0;
  bound.remedy = window ? "use a shorter window, or fewer or coarser keys"
                        : "put a `window` before it, or use fewer or coarser keys";
  for (const AggregateCall& call : node.aggregates) {
    bound.entry_bytes += round_up(call.overload.aggregate->state_size(), 8);
    (call.overload.grows ? bound.value_bytes : bound.entry_bytes) += call.overload.heap_bytes;
    if (!call.overload.grows) continue;
    bound.kind = BoundKind::ByData;
    const std::string_view other = call.overload.traits.bounded_form;
    if (!other.empty()) bound.remedy = fmt::format("use `{}` instead of `{}`", other, call.name);
  }
  return bound;
}

// The same, where each entry holds up to `rows` records of `row_bytes`; any number, if `rows` is negative.
MemoryBound buffer_bound(const Node& node, int64_t rows, size_t row_bytes, std::string remedy) {
  MemoryBound bound = keyed_bound(node, "record", 0);
  bound.entry_bytes = row_bytes;
  bound.value_bytes = 0;
  bound.most_entries *= static_cast<double>(std::max<int64_t>(rows, 0));
  if (rows < 0) bound.kind = BoundKind::ByData;
  if (rows < 0) bound.remedy = std::move(remedy);
  return bound;
}

MemoryBound moving_bound(const Node& node, Extent extent, size_t row_bytes) {
  for (const AggregateCall& call : node.aggregates) row_bytes += 2 * call.overload.aggregate->state_size();
  MemoryBound bound =
      buffer_bound(node, extent.rows ? extent.rows : -1, row_bytes, "use a shorter window, or a stepped one");
  if (extent.time) bound.lifetime = extent.time;
  return bound;
}

MemoryBound join_bound(const Node& node, const JoinSpec& spec) {
  constexpr size_t kRecordOverhead = 120;
  MemoryBound bound{.kind = BoundKind::ByData,
                    .entry = "record",
                    .entry_bytes = kRecordOverhead,
                    .remedy = "use a shorter range, or filter the joined stream first"};
  for (const Expr value : node.inputs[1].args) bound.entry_bytes += stored_bytes(value);
  const Node* second = node.inputs[1].node;
  while (!second->inputs.empty()) second = second->input().node;
  if (spec.range == JoinRange::LastRows || spec.range == JoinRange::Table) {
    const auto* table = second->as<TableSpec>();
    bound.kind = BoundKind::Fixed;
    bound.most_entries =
        static_cast<double>(spec.range == JoinRange::Table ? table->table->columns[0].cells.size() : spec.size);
  } else if (spec.range != JoinRange::All && spec.shift != kForever) {
    bound.lifetime = saturated_add(saturated_add(spec.size, spec.shift), spec.lag);
  }
  return bound;
}

}  // namespace

MemoryBound memory_bound_of(const Node& node, const Demand& demand) {
  constexpr size_t kSessionBytes = 72;
  constexpr size_t kSortedRowBytes = 36;
  const size_t carried = carried_bytes(node, demand);
  if (node.is<AggregateSpec>()) return keyed_bound(node, "group", carried);
  if (node.is<RunningSpec>()) return keyed_bound(node, "substream", 0);
  if (const auto* session = node.as<SessionSpec>()) {
    MemoryBound bound = keyed_bound(node, session->connections ? "connection" : "session", kSessionBytes);
    bound.lifetime = lifetime_of(&node);
    bound.remedy = "end them sooner, with a shorter `idle`";
    return bound;
  }
  if (const auto* order = node.as<OrderSpec>()) {
    const int64_t rows = order->limit < 0 ? -1 : saturated_add(order->limit, order->limit);
    return buffer_bound(node, rows, carried + kSortedRowBytes, "use `top N`, or select fewer columns first");
  }
  if (const auto* moving = node.as<MovingAggregateSpec>()) return moving_bound(node, moving->extent, 16);
  if (const auto* moving = node.as<MovingWindowSpec>()) return moving_bound(node, moving->extent, 32 + carried);
  if (const auto* join = node.as<JoinSpec>()) return join_bound(node, *join);
  if (node.is<TimeWindowSpec>()) {
    const double open = open_windows(&node);
    return {open > 0 ? BoundKind::Fixed : BoundKind::ByData,
            "window",
            kSessionBytes,
            open,
            0,
            lifetime_of(&node),
            "use longer windows"};
  }
  if (const auto* track = node.as<TrackSpec>()) {
    const TrackerKind& kind = *track->kind;
    MemoryBound bound = keyed_bound(node, kind.entry, kind.gives == TrackerKind::Gives::Fields ? 400 : 1500);
    bound.lifetime = kind.lifetime;
    bound.remedy = "capture less, with -f";
    return bound;
  }
  if (const auto* rewrite = node.as<RewriteSpec>(); rewrite && rewrite->kind->keeps_state) {
    return {BoundKind::ByData,
            "unfinished message",
            4096,
            0,
            0,
            60 * kSecond,
            "filter first; it gives up the oldest to stay within its share"};
  }
  return {};
}

std::vector<std::string> warn_of_endless_growth(const Graph& graph) {
  const auto demands = demand_of(graph);
  std::vector<std::string> warnings;
  // What reads only tables has all its input at the start.
  std::unordered_set<const Node*> endless{graph.source};
  for (const auto& node : graph.nodes) {
    if (std::ranges::none_of(node->inputs, [&](const Port& port) { return endless.contains(port.node); })) continue;
    endless.insert(node.get());
    const MemoryBound bound = memory_bound_of(*node, demands.at(node.get()));
    if (bound.kind != BoundKind::ByData || bound.lifetime) continue;
    const Node* window = node->inputs.empty() ? nullptr : window_operator(*node);
    if (window && open_windows(window) > 0) continue;
    warnings.push_back(fmt::format("{} keeps every {} until the run ends, so its memory can only grow\nhint: {}",
                                   node->label, bound.value_bytes ? "value" : bound.entry, bound.remedy));
  }
  return warnings;
}

}  // namespace tq
