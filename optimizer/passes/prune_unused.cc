// Drops the aggregates and columns that nothing reads, and the operators that are then left with nothing to do.
#include "optimizer/passes.h"

namespace tq {
namespace {

// Drops each output that is not wanted, with the arg of the same number in each of `ports`.
void drop_outputs(Node& node, std::span<Port> ports, const ExprSet& wanted) {
  for (size_t i = node.outputs.size(); i-- > 0;) {
    if (wanted.contains(node.outputs[i])) continue;
    node.outputs.erase(node.outputs.begin() + static_cast<ptrdiff_t>(i));
    for (Port& port : ports) port.args.erase(port.args.begin() + static_cast<ptrdiff_t>(i));
  }
}

bool does_nothing(Node& node, const Demand& demand) {
  if (node.is<FilterSpec>()) return condition_of(node)->is_true();
  if (node.is<ComputeSpec>()) return node.outputs.empty();
  if (const auto* running = node.as<RunningSpec>()) return node.aggregates.empty() && running->stop_after < 0;
  // A window that goes by the clock stays, since it decides whether late packets are reported.
  const auto is_used = [&](Expr output) {
    return demand.columns.contains(output) || demand.closes.contains(output) || demand.holds.contains(output);
  };
  return node.is<SessionSpec>() && !is_timed(node) && std::ranges::none_of(node.outputs, is_used);
}

}  // namespace

void prune_unused(Graph& graph) {
  const auto demands = demand_of(graph);
  std::unordered_set<const Node*> idle;
  for (const auto& node : graph.nodes) {
    const Demand& demand = demands.at(node.get());
    std::erase_if(node->aggregates, [&](const AggregateCall& call) { return !demand.columns.contains(call.output); });
    if (node->is<ComputeSpec, UnionSpec>()) drop_outputs(*node, node->inputs, demand.columns);
    if (node->is<JoinSpec>()) {
      ExprSet wanted = columns_of(node->condition);
      wanted.insert(demand.columns.begin(), demand.columns.end());
      drop_outputs(*node, std::span(node->inputs).subspan(1), wanted);
    }
    if (does_nothing(*node, demand)) idle.insert(node.get());
  }
  bypass(graph, idle);
}

}  // namespace tq
