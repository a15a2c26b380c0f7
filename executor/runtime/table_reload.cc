// Gives the joins of a running network their tables anew. What lies between a table and a join is built again, and run.
#include "executor/runtime/network.h"

namespace tq {

void Network::reload(const std::function<const LookupTable&(const LookupTable& first)>& newest) {
  const auto& nodes = runtime_.graph.nodes;
  std::unordered_set<const Node*> of_packets{runtime_.graph.source};
  const auto is_of_packets = [&](const Port& port) { return of_packets.contains(port.node); };
  for (const auto& node : nodes) {
    if (std::ranges::any_of(node->inputs, is_of_packets)) of_packets.insert(node.get());
  }

  Parts parts;
  std::unordered_set<const Node*> rerun;
  for (size_t i = nodes.size(); i-- > 0;) {
    const Node& node = *nodes[i];
    if (rerun.contains(&node)) {
      build(node, parts, true);
      for (const Port& port : node.inputs) rerun.insert(port.node);
    } else if (of_packets.contains(&node) && !std::ranges::all_of(node.inputs, is_of_packets)) {
      Operator& join = *parts_.at(&node).op;
      if (!is_of_packets(node.input()) || !join.forget_second_input()) {
        runtime_.report.warn(node.label + " keeps the table that it was first given");
        continue;
      }
      parts[&node] = {.op = parts_.at(&node).op, .inputs = parts_.at(&node).inputs};
      rerun.insert(node.inputs[1].node);
    }
  }
  for (const auto& node : nodes) {
    const auto* table = node->as<TableSpec>();
    if (table && rerun.contains(node.get()))
      send_table(newest(*table->table), *factory_.make_region(*node, node->outputs, leaf_finder(parts)));
  }
}

}  // namespace tq
