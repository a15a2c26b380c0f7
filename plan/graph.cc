#include "plan/graph.h"

namespace tq {

Exprs Node::added_columns() const {
  Exprs columns = outputs;
  for (const AggregateCall& call : aggregates) columns.push_back(call.output);
  return columns;
}

void Node::for_each_read(size_t port, const std::function<void(Expr&)>& visitor) {
  const auto visit = [&](Expr& expr) {
    if (expr) visitor(expr);
  };
  Port& from = inputs[port];
  visit(from.window);
  visit(from.ts);
  std::ranges::for_each(from.keys, visit);
  std::ranges::for_each(from.args, visit);
  if (port > 0) return;
  visit(condition);
  for (AggregateCall& call : aggregates) {
    std::ranges::for_each(call.args, visit);
    visit(call.condition);
  }
}

void Node::substitute(ExprPool& pool, ExprMap& replacements) {
  const auto replace = [&](Expr& expr) { expr = pool.substitute(expr, replacements); };
  for (size_t port = 0; port < inputs.size(); ++port) {
    for_each_read(port, replace);
    std::ranges::for_each(inputs[port].holds, replace);
  }
}

void Graph::tidy() {
  std::unordered_map<Node*, std::unique_ptr<Node>> unplaced;
  std::vector<Node*> roots = {source};
  for (std::unique_ptr<Node>& node : nodes) {
    if (node->is<ResultSpec>()) roots.push_back(node.get());
    Node* address = node.get();
    unplaced[address] = std::move(node);
  }
  nodes.clear();
  for (Node* root : roots) {
    // Each node on the stack comes with the number of its inputs that have been looked at.
    for (std::vector<std::pair<Node*, size_t>> stack = {{root, 0}}; !stack.empty();) {
      auto& [node, seen] = stack.back();
      if (seen == node->inputs.size()) {
        nodes.push_back(std::move(unplaced[node]));
        stack.pop_back();
      } else if (Node* input = node->inputs[seen++].node; unplaced[input]) {
        stack.emplace_back(input, 0);
      }
    }
  }
}

}  // namespace tq
