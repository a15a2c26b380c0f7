// Puts each filter's terms in order of cost for each record that they are expected to drop, and lets the filter reorder
// them as it learns how selective they really are.
#include "optimizer/passes.h"

namespace tq {

float likely_to_pass(Expr term) {
  if (term->is_call("==") || term->is_call("in") || term->is_call("contains") || term->is_call("matches")) return 0.1F;
  return term->kind == ExprKind::Not || term->is_call("!=") ? 0.7F : 0.5F;
}

void order_conditions(Graph& graph) {
  for (const auto& node : graph.nodes) {
    if (!node->is<FilterSpec>()) continue;
    Exprs terms = conjuncts_of(condition_of(*node));
    std::ranges::stable_sort(terms, {}, [](Expr term) { return (term->cost + 0.5F) / (1 - likely_to_pass(term)); });
    condition_of(*node) = graph.exprs.all_of(terms);
    node->as<FilterSpec>()->adaptive = true;
  }
}

}  // namespace tq
