#include "executor/runtime/operator.h"

namespace tq {

size_t Reads::add(Expr column) {
  for (; placed_ < columns.size(); ++placed_) places_.try_emplace(columns[placed_], placed_);
  const auto [place, is_new] = places_.try_emplace(column, columns.size());
  if (is_new) columns.push_back(column);
  return place->second;
}

std::vector<size_t> Reads::add(const Exprs& more) {
  std::vector<size_t> places;
  for (const Expr column : more) places.push_back(add(column));
  return places;
}

Operator::Operator(const Node& node, const Demand& demand, Runtime& runtime)
    : node_(node), runtime_(runtime), heap_(runtime.budget, node.label), output_(demand), reads_(node.inputs.size()) {
  ExprSet carried = demand.columns;
  for (const Expr own : node.added_columns()) carried.erase(own);
  emits_.assign(carried.begin(), carried.end());
  reads_[0].columns = emits_;
  carried_ = emits_.size();
}

}  // namespace tq
