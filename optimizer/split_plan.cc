// Finds where a graph can be cut.
#include "optimizer/split.h"
#include "plan/analysis.h"
#include "plan/resolve.h"

namespace tq {
namespace {

// Shares of the keys do not keep the order of all the records.
bool goes_by_arrival(const AggregateCall& call) { return !call.overload.traits.ignores_order; }

// Whether `second`, which is over a join's outputs, is `first` as computed for the second input's record.
bool mirrors(const Node& join, Expr first, Expr second) {
  if (const auto output = std::ranges::find(join.outputs, second); output != join.outputs.end()) {
    return join.inputs[1].args[output - join.outputs.begin()] == first;
  }
  if (first->args.empty()) return first == second && first->is_constant();
  return first->kind == second->kind && first->name == second->name && first->type == second->type &&
         std::ranges::equal(first->args, second->args, std::bind_front(mirrors, std::cref(join)));
}

// The values that a join wants to be the same in both records, as in `on flow == b.flow`.
Exprs equated_by(const Node& join) {
  Exprs values;
  for (const Expr term : join.condition ? conjuncts_of(join.condition) : Exprs()) {
    for (size_t side = 0; term->is_call("==") && side < 2; ++side) {
      if (mirrors(join, term->args[side], term->args[1 - side])) values.push_back(term->args[side]);
    }
  }
  return values;
}

class CutFinder {
 public:
  // With no key, the split is by input.
  CutFinder(const Graph& graph, Expr key) : graph_(graph), split_{key ? Split::By::Key : Split::By::Input, key} {
    if (key) keys_.insert(key);
    if (key && key->is_call("_hosts")) same_hosts_.insert(key->args[0]);
  }

  Split find() {
    for (const auto& node : graph_.nodes) {
      if (place(*node)) continue;
      return {.cuts = {node.get()}, .obstacle = node->label + " " + reason_};
    }
    return split_;
  }

 private:
  bool place(Node& node) {
    const auto is_in = [](const auto& set) { return [&set](const Port& port) { return set.contains(port.node); }; };
    if (&node == graph_.source) return before_.insert(&node).second;
    if (std::ranges::none_of(node.inputs, is_in(before_))) {
      if (std::ranges::all_of(node.inputs, is_in(tables_))) tables_.insert(&node);
      return true;
    }
    if (runs_apart(node)) {
      note_outputs(node);
      return before_.insert(&node).second;
    }
    split_.cuts.push_back(&node);
    return can_cut(node);
  }

  bool is_under_key(const Node& node) const {
    const Port& port = node.input();
    const bool skips_nulls = is_conns(node);
    return keyed_windows_.contains(port.window) ||
           std::ranges::any_of(port.keys, [&](Expr key) { return is_key(key) || (skips_nulls && is_flow(key)); });
  }

  // Whether records that agree on this value are in the same share.
  bool is_key(Expr value) const { return keys_.contains(value); }

  // Whether they are, unless it is null: the packets that have no flow are between any hosts.
  bool is_flow(Expr value) const {
    return flows_.contains(value) || (value->is_call("_flow") && same_hosts_.contains(value->args[0]));
  }

  bool tracks_apart(const Node& node) const {
    const auto* track = node.as<TrackSpec>();
    if (!track) return false;
    return split_.key ? track->kind->key_tells_hosts && same_hosts_.contains(node.input().args[0])
                      : track->kind->ignores_parts;
  }

  bool runs_apart(const Node& node) const {
    const auto is_before = [this](const Port& port) { return before_.contains(port.node); };
    const NodeTraits traits = traits_of(node);
    // Every part has the whole of a table.
    if (node.condition && tables_.contains(node.inputs[1].node)) return true;
    if (!std::ranges::all_of(node.inputs, is_before)) return false;
    switch (traits.depends) {
      case NodeTraits::Depends::OnRecord: return true;
      case NodeTraits::Depends::OnSubstream: return is_under_key(node) || tracks_apart(node);
      case NodeTraits::Depends::OnPair:
        return std::ranges::any_of(equated_by(node), [this](Expr key) { return is_key(key) || is_flow(key); });
      case NodeTraits::Depends::OnStream: break;
    }
    return false;
  }

  void note_outputs(const Node& node) {
    const Port& port = node.input();
    const NodeTraits traits = traits_of(node);
    if (traits.outputs_keys || (traits.copies_args(0) && traits.passes_columns)) {
      const Exprs& values = traits.outputs_keys ? port.keys : port.args;
      for (size_t i = 0; i < values.size(); ++i) {
        if (is_key(values[i])) keys_.insert(node.outputs[i]);
        if (is_flow(values[i])) flows_.insert(node.outputs[i]);
      }
    }
    const auto* rewrite = node.as<RewriteSpec>();
    if ((node.is<TrackSpec>() || (rewrite && rewrite->kind->keeps_hosts)) && same_hosts_.contains(port.args[0]))
      same_hosts_.insert(node.outputs[0]);
    if (!traits.opens_window) return;
    if (is_under_key(node)) keyed_windows_.insert(node.outputs[kWindowId]);
    if (traits.depends == NodeTraits::Depends::OnRecord && !port.window) plain_windows_.insert(node.outputs[kWindowId]);
  }

  bool can_cut(const Node& node) {
    const Port& port = node.input();
    if (node.is<ResultSpec>()) {
      reason_ = "gives packets, which a partial state cannot hold";
      return std::ranges::none_of(port.args, [](Expr column) { return column->type->kind == Kind::Packet; });
    }
    reason_ = "depends on the order of the records";
    const NodeTraits::Merge merge = traits_of(node).merge;
    if (merge != NodeTraits::Merge::States) return merge == NodeTraits::Merge::Rows;
    if (split_.key && std::ranges::any_of(node.aggregates, goes_by_arrival)) return false;
    reason_ = "is in nested windows";
    return !port.window || plain_windows_.contains(port.window);
  }

  const Graph& graph_;
  Split split_;
  std::string reason_;
  std::unordered_set<const Node*> before_;
  std::unordered_set<const Node*> tables_;  // and what is computed from tables alone
  std::unordered_set<Expr> keys_;           // the key, and the columns that equal it
  std::unordered_set<Expr> same_hosts_;     // if the key is a pair of hosts: the packets that have that pair
  std::unordered_set<Expr> flows_;          // and the columns that hold their flows
  std::unordered_set<Expr> keyed_windows_;
  std::unordered_set<Expr> plain_windows_;
};

// Frame numbers count across the whole input.
Node* reader_of_frame_numbers(const Graph& graph) {
  const auto demands = demand_of(graph);
  for (const auto& node : graph.nodes) {
    bool found = false;
    const auto look = [&found](Expr read) {
      visit_parts(read, [&found](Expr part) { return !(found |= part->is_call("_frame_number")); });
    };
    for (size_t port = 0; port < node->inputs.size(); ++port) {
      const bool copies_args = traits_of(*node).copies_args(0);
      if (!copies_args) node->for_each_read(port, look);
      for (size_t i = 0; copies_args && i < node->outputs.size(); ++i) {
        if (demands.at(node.get()).columns.contains(node->outputs[i])) look(node->inputs[port].args[i]);
      }
    }
    if (found) return node.get();
  }
  return nullptr;
}

}  // namespace

Split plan_split(Graph& graph) {
  const Split by_input = CutFinder(graph, nullptr).find();
  if (by_input.by == Split::By::Input) {
    const Node* reader = reader_of_frame_numbers(graph);
    return reader ? Split{.obstacle = reader->label + " reads frame.number, which counts across the whole input"}
                  : by_input;
  }
  std::string obstacle = by_input.obstacle;
  const Node& first = *by_input.cuts[0];
  for (const Expr key : first.condition ? equated_by(first) : first.input().keys) {
    if (columns_of(key) != ExprSet{graph.source->outputs[0]}) continue;
    Split by_key = CutFinder(graph, key).find();
    obstacle = std::exchange(by_key.obstacle, by_input.obstacle);
    if (by_key.by == Split::By::Key) return by_key;
  }
  // Fragments, connections and echoes all keep to one pair of hosts.
  if (std::ranges::any_of(graph.nodes, [](const auto& node) { return node->template is<TrackSpec>(); })) {
    Split by_hosts = CutFinder(graph, resolve_call(graph.exprs, "_hosts", {graph.source->outputs[0]})).find();
    obstacle = std::exchange(by_hosts.obstacle, by_input.obstacle);
    if (by_hosts.by == Split::By::Key) return by_hosts;
  }
  return {.obstacle = obstacle};
}

}  // namespace tq
