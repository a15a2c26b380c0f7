// Lets windows that overlap, or that have one input and one key, aggregate each record once.
//
// Records go into panes, the spans that all those windows are made of. When a pane ends, its groups' states stand for
// its records, and each window merges those. That is done only for aggregates whose states merge exactly.
#include <map>
#include <numeric>

#include "optimizer/passes.h"

namespace tq {
namespace {

const TimeWindowSpec& window_of(const Node& aggregate) { return *aggregate.input().node->as<TimeWindowSpec>(); }

int64_t pane_of(const Node& aggregate) { return std::gcd(window_of(aggregate).size, window_of(aggregate).step); }

bool has_plain_window(const Node& aggregate, const TimeZone& zone) {
  const Node& window = *aggregate.input().node;
  const auto* spec = window.as<TimeWindowSpec>();
  const Port& port = window.inputs.empty() ? Port() : window.input();
  return spec && aggregate.input().window == window.outputs[kWindowId] && !spec->fill && spec->wait != kForever &&
         (!spec->local || zone.is_utc()) && !port.window && port.keys.empty() && port.holds.empty();
}

bool suits_panes(Node& node, const Demand& demand, const TimeZone& zone) {
  const auto* spec = node.as<AggregateSpec>();
  if (!spec || spec->emits_empty || spec->gives_states || spec->merges_states || !has_plain_window(node, zone))
    return false;
  const auto is_cheap_to_merge = [](const AggregateCall& call) {
    return !call.overload.grows && call.overload.heap_bytes == 0 && call.overload.aggregate->merges_exactly();
  };
  const Exprs& of_window = node.input().node->outputs;
  const auto is_of_window = [&](Expr column) { return std::ranges::count(of_window, column) > 0; };
  bool reads_window = false;
  node.for_each_read(0, [&](Expr read) {
    reads_window |= read != node.input().window && std::ranges::any_of(columns_of(read), is_of_window);
  });
  ExprSet carried = demand.columns;
  for (const Expr own : node.added_columns()) carried.erase(own);
  // Panes that are much shorter than the step hold too few records.
  return !reads_window && std::ranges::all_of(carried, is_of_window) &&
         std::ranges::all_of(node.aggregates, is_cheap_to_merge) && pane_of(node) >= window_of(node).step / 10;
}

// A pane's group costs about as much to pass on as several records do to aggregate.
bool pays(const std::vector<Node*>& aggregates) {
  constexpr int64_t kFewestOverlaps = 3;
  const auto overlaps_much = [](const Node* each) {
    return window_of(*each).size / window_of(*each).step >= kFewestOverlaps;
  };
  const Exprs& keys = aggregates[0]->input().keys;
  const bool has_few_groups = keys.size() == 1 && keys[0]->type->kind != Kind::Flow;
  return std::ranges::any_of(aggregates, overlaps_much) ||
         (aggregates.size() > 1 && has_few_groups && pane_of(*aggregates[0]) >= kSecond);
}

// The first has the shortest panes.
void rewrite(Graph& graph, const std::vector<Node*>& aggregates) {
  const Node& first = *aggregates[0];
  const Node& first_window = *first.input().node;
  const int64_t span = pane_of(first);
  Node panes{.spec = TimeWindowSpec{.size = span, .step = span, .wait = window_of(first).wait, .is_pane = true},
             .inputs = first_window.inputs,
             .label = first_window.label};
  for (const Expr output : first_window.outputs) panes.outputs.push_back(graph.exprs.column_like(output, "pane"));
  const Exprs pane_outputs = panes.outputs;
  const Exprs keys = first.input().keys;
  Node& shared =
      *graph.add({.spec = AggregateSpec{.window_runs = keys.empty(), .gives_states = true},
                  .inputs = {{.node = graph.add(std::move(panes)), .window = pane_outputs[kWindowId], .keys = keys}},
                  .label = first.label});
  for (const Expr key : first.outputs) shared.outputs.push_back(graph.exprs.column_like(key, key->name));

  for (Node* aggregate : aggregates) {
    for (AggregateCall& call : aggregate->aggregates) {
      auto same = std::ranges::find_if(shared.aggregates, [&](const AggregateCall& other) {
        return other.name == call.name && other.args == call.args && other.condition == call.condition;
      });
      if (same == shared.aggregates.end()) {
        same = shared.aggregates.insert(same, call);
        same->output = graph.exprs.column("state", type_of(Kind::Bytes));
      }
      call.args = {same->output};
      call.condition = nullptr;
    }
    // The window may have other readers, so this one gets a copy.
    Node window = *aggregate->input().node;
    window.input().node = &shared;
    window.input().ts = pane_outputs[kWindowTs];
    aggregate->input().node = graph.add(std::move(window));
    aggregate->input().keys = shared.outputs;
    aggregate->as<AggregateSpec>()->merges_states = true;
  }
}

}  // namespace

void cut_panes(Graph& graph) {
  const auto demands = demand_of(graph);
  // By what their windows read, and by their keys.
  std::map<std::tuple<const Node*, Expr, int64_t, Exprs>, size_t> places;
  std::vector<std::vector<Node*>> groups;
  for (const auto& node : graph.nodes) {
    if (!suits_panes(*node, demands.at(node.get()), graph.zone)) continue;
    const Port& port = node->input().node->input();
    const auto [place, is_new] =
        places.try_emplace({port.node, port.ts, window_of(*node).wait, node->input().keys}, groups.size());
    (is_new ? groups.emplace_back() : groups[place->second]).push_back(node.get());
  }
  for (std::vector<Node*>& rest : groups) {
    std::ranges::stable_sort(rest, {}, [](const Node* each) { return pane_of(*each); });
    while (!rest.empty()) {
      const auto others = std::stable_partition(rest.begin(), rest.end(), [span = pane_of(*rest[0])](const Node* each) {
        return pane_of(*each) % span == 0;
      });
      const std::vector<Node*> together(rest.begin(), others);
      const bool is_rewritten = pays(together);
      if (is_rewritten) rewrite(graph, together);
      rest.erase(rest.begin(), is_rewritten ? others : rest.begin() + 1);
    }
  }
}

}  // namespace tq
