#include "executor/operators/join/shape.h"

namespace tq {
namespace {

KeyLayout join_key_layout(const Node& join) {
  std::vector<KeyLayout::Key> keys;
  for (size_t i = 0; i < join.inputs[1].keys.size(); ++i) {
    const Expr second = join.inputs[1].keys[i];
    keys.push_back({second->type, std::max(second->bits, join.inputs[0].keys[i]->bits), false, i});
  }
  return KeyLayout(keys);
}

}  // namespace

JoinShape::JoinShape(const Node& join, const Demand& demand, const Exprs& carried, bool is_ranked)
    : node(join), spec(*join.as<JoinSpec>()), is_ranked(is_ranked), key_layout(join_key_layout(join)) {
  ExprSet in_condition = columns_of(join.condition);
  for (size_t i = 0; i < join.outputs.size(); ++i) {
    if (!in_condition.erase(join.outputs[i]) && !demand.columns.contains(join.outputs[i])) continue;
    second.push_back(join.outputs[i]);
    reads[1].columns.push_back(join.inputs[1].args[i]);
  }
  stored.emplace(types_of(reads[1].columns));
  reads[0].columns = carried;
  for (const Expr column : in_condition) reads[0].add(column);
  first = reads[0].columns;
  for (const size_t port : {0, 1}) {
    key_places[port] = reads[port].add(join.inputs[port].keys);
    if (join.inputs[port].ts) ts_places[port] = reads[port].add(join.inputs[port].ts);
  }
}

std::vector<Type> JoinShape::scheduled_types(size_t port) const {
  std::vector<Type> types = types_of(reads[port].columns);
  types.resize(types.size() + 2, type_of(Kind::Int));
  return types;
}

}  // namespace tq
