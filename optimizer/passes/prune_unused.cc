// Drops the aggregates and columns that nothing reads, and the operators that are then left with nothing to do.
#include "optimizer/passes.h"

namespace tq {
namespace {

// Drops each output that is not wanted, with the arg of the same number in each of `ports`.
void drop_outputs(Node& node, std::span<Port> ports, const ExprSet& wanted) {
  size_t kept = 0;
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (!wanted.contains(node.outputs[i])) continue;
    for (Port& port : ports) port.args[kept] = port.args[i];
    node.outputs[kept++] = node.outputs[i];
  }
  node.outputs.resize(kept);
  for (Port& port : ports) port.args.resize(kept);
}

bool does_nothing(const Node& node, const Demand& demand) {
  const auto is_used = [&](Expr output) {
    return demand.columns.contains(output) || demand.closes.contains(output) || demand.holds.contains(output);
  };
  return traits_of(node).only_adds_columns && std::ranges::none_of(node.added_columns(), is_used);
}

}  // namespace

void prune_unused(Graph& graph) {
  const auto demands = demand_of(graph);
  std::unordered_set<const Node*> idle;
  for (const auto& node : graph.nodes) {
    const Demand& demand = demands.at(node.get());
    std::erase_if(node->aggregates, [&](const AggregateCall& call) { return !demand.columns.contains(call.output); });
    if (const size_t first = traits_of(*node).copied_from; first < node->inputs.size()) {
      ExprSet wanted = node->condition ? columns_of(node->condition) : ExprSet();
      wanted.insert(demand.columns.begin(), demand.columns.end());
      drop_outputs(*node, std::span(node->inputs).subspan(first), wanted);
    }
    if (does_nothing(*node, demand)) idle.insert(node.get());
  }
  bypass(graph, idle);
}

}  // namespace tq
