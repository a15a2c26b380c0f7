#include "optimizer/optimize.h"

#include <fmt/core.h>

#include "base/error.h"
#include "optimizer/passes.h"

namespace tq {
namespace {

struct Pass {
  std::string_view name;
  void (*run)(Graph&);
};

// Sharing comes first so that a filter is not pushed into one of two copies, and again whenever filters have
// moved. Tables are shared before simplifying makes the operators under different filters unlike.
constexpr Pass kPasses[] = {
    {"prune", prune_unused},
    {"share", share_operators},
    {"sort-to-top", sort_to_top},
    {"push-filters", push_filters},
    {"share", share_operators},
    {"share-tables", share_tables},
    {"simplify", simplify_conditions},
    {"bound-endpoints", bound_endpoints},
    {"factor-filters", factor_filters},
    {"prune", prune_unused},
    {"share", share_operators},
    {"choose-joins", choose_joins},
    {"bound-time", bound_time},
    {"snap-length", choose_snap_length},
    {"kernel-filter", choose_kernel_filter},
    {"panes", cut_panes},
    {"shrink-records", shrink_records},
    {"order-conditions", order_conditions},
    {"divide", divide},
};

void check_pass_exists(const std::string& name) {
  if (std::ranges::count(kPasses, name, &Pass::name)) return;
  std::string known;
  for (const Pass& pass : kPasses) {
    if (std::ranges::find(kPasses, pass.name, &Pass::name) == &pass)
      known += fmt::format("{}{}", known.empty() ? "" : ", ", pass.name);
  }
  throw UsageError(fmt::format("--disable-pass {}: no such pass\nhint: the passes are {}", name, known));
}

}  // namespace

Node* insert_filter(Graph& graph, Port& port, Expr condition, const std::string& label) {
  return port.node =
             graph.add({.spec = FilterSpec{}, .inputs = {{.node = port.node, .args = {condition}}}, .label = label});
}

void bypass(Graph& graph, const std::unordered_set<const Node*>& nodes) {
  for (const auto& node : graph.nodes) {
    for (Port& port : node->inputs) {
      while (nodes.contains(port.node)) port.node = port.node->input().node;
    }
  }
}

void verify(Graph& graph, std::string_view after_pass) {
  // Demand that is not met on the way up arrives at the source or at a table.
  const auto demands = demand_of(graph);
  for (const auto& node : graph.nodes) {
    if (traits_of(*node).passes_columns) continue;
    const Demand& demand = demands.at(node.get());
    const ExprSet made(node->outputs.begin(), node->outputs.end());
    for (const ExprSet* wanted : {&demand.columns, &demand.closes, &demand.holds}) {
      for (const Expr column : *wanted) {
        if (made.contains(column) || column == node->hold) continue;
        throw std::logic_error(fmt::format("after the pass {}, nothing makes the column {}; try --disable-pass {}",
                                           after_pass, column->name, after_pass));
      }
    }
  }
}

void optimize(Graph& graph, const std::vector<std::string>& disabled_passes) {
  std::ranges::for_each(disabled_passes, check_pass_exists);
  for (const Pass& pass : kPasses) {
    if (std::ranges::count(disabled_passes, pass.name)) continue;
    pass.run(graph);
    graph.tidy();
    verify(graph, pass.name);
  }
}

}  // namespace tq
