#include "plan/analysis.h"

#include "protocols/decode/framing.h"

namespace tq {
namespace {

void add_columns_of(Expr expr, ExprSet& columns) {
  if (expr) columns.merge(columns_of(expr));
}

// What `node` needs of input `port`, given what is needed of the node.
void add_demand(const Node& node, size_t port, const Demand& wanted, Demand& demand) {
  const Port& input = node.inputs[port];
  const NodeTraits traits = traits_of(node);
  ExprSet columns;
  if (port == 0 && traits.passes_columns) {
    columns = wanted.columns;
    demand.closes.insert(wanted.closes.begin(), wanted.closes.end());
    demand.holds.insert(wanted.holds.begin(), wanted.holds.end());
  }
  if (input.window) demand.closes.insert(input.window);
  const Expr own_hold = traits.opens_window ? node.outputs[kHold] : node.hold;
  if (!traits.relays_holds || (own_hold && wanted.holds.contains(own_hold)))
    demand.holds.insert(input.holds.begin(), input.holds.end());
  add_columns_of(input.window, columns);
  add_columns_of(input.ts, columns);
  for (const Expr key : input.keys) add_columns_of(key, columns);
  const bool copies_args = traits.copies_args(port);
  const ExprSet in_condition = node.condition ? columns_of(node.condition) : ExprSet();
  for (size_t i = 0; i < input.args.size(); ++i) {
    if (!copies_args || wanted.columns.contains(node.outputs[i]) || in_condition.contains(node.outputs[i])) {
      add_columns_of(input.args[i], columns);
    }
  }
  if (port == 0) columns.insert(in_condition.begin(), in_condition.end());
  for (const AggregateCall& call : node.aggregates) {
    if (!wanted.columns.contains(call.output)) continue;
    for (const Expr arg : call.args) add_columns_of(arg, columns);
    add_columns_of(call.condition, columns);
  }
  for (const Expr added : node.added_columns()) {
    columns.erase(added);
    demand.closes.erase(added);
    demand.holds.erase(added);
  }
  if (node.hold) demand.holds.erase(node.hold);
  demand.columns.merge(columns);
}

bool has_small_state(const Node& node) {
  constexpr size_t kMostHeapBytes = 4 << 10;
  size_t bytes = 0;
  for (const AggregateCall& call : node.aggregates)
    bytes += call.overload.grows ? kMostHeapBytes : call.overload.heap_bytes;
  return bytes < kMostHeapBytes;
}

}  // namespace

const Node& producer_of(const Port& port) {
  const Node* above = port.node;
  while (above->is<FilterSpec, ComputeSpec>()) above = above->input().node;
  return *above;
}

const Node& before_field_trackers(const Node& node) {
  return node.is<TrackSpec>() && traits_of(node).only_adds_columns ? before_field_trackers(*node.input().node) : node;
}

Node* with_more_fields(Node* a, Node* b) {
  for (const auto& [later, earlier] : {std::pair(a, b), std::pair(b, a)}) {
    const Node* node = later;
    while (node != earlier && node != &before_field_trackers(*node)) node = node->input().node;
    if (node == earlier) return later;
  }
  return nullptr;
}

std::vector<const Node*> tail_of(const Node& node, const Readers& readers) {
  std::vector<const Node*> tail;
  for (const Node* next = &node; node.is<SessionSpec>() && readers.at(next).size() == 1;) {
    next = readers.at(next)[0].node;
    if (next->is<FilterSpec, ComputeSpec>()) continue;
    const Exprs& keys = next->input().keys;
    const bool has_few_keys = keys.empty() || (keys.size() == 1 && keys[0]->type->kind == Kind::Bool);
    const auto* running = next->as<RunningSpec>();
    const bool suits = running ? running->stop_after < 0 && has_few_keys : next->is<AggregateSpec>() && keys.empty();
    if (!suits || next->input().window != node.outputs[kWindowId] || !has_small_state(*next)) break;
    tail.push_back(next);
    if (!running) break;
  }
  return tail;
}

Readers readers_of(const Graph& graph) {
  Readers readers;
  for (const auto& node : graph.nodes) {
    readers[node.get()];
    for (size_t port = 0; port < node->inputs.size(); ++port) {
      readers[node->inputs[port].node].push_back({node.get(), port});
    }
  }
  return readers;
}

std::unordered_map<const Node*, Demand> demand_of(const Graph& graph) {
  std::unordered_map<const Node*, Demand> demands;
  for (size_t i = graph.nodes.size(); i-- > 0;) {
    const Node& node = *graph.nodes[i];
    const Demand& wanted = demands[&node];
    for (size_t port = 0; port < node.inputs.size(); ++port) {
      add_demand(node, port, wanted, demands[node.inputs[port].node]);
    }
  }
  return demands;
}

bool is_packet_call(Expr expr) {
  const auto is_packet = [](Expr arg) { return arg->type->kind == Kind::Packet; };
  return expr->kind == ExprKind::Call && std::ranges::any_of(expr->args, is_packet);
}

bool reads_headers(const Graph& graph) {
  bool found = false;
  for (const auto& node : graph.nodes) {
    found |= traits_of(*node).reads_headers;
    for (size_t port = 0; port < node->inputs.size(); ++port) {
      node->for_each_read(port, [&](Expr expr) {
        visit_parts(expr, [&](Expr part) {
          found |= is_packet_call(part) && part->overload->reach != Reach::Record && !is_link_function(part->name);
          return !found;
        });
      });
    }
  }
  return found;
}

}  // namespace tq
