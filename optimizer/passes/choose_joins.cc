// Chooses how each join finds its matches. An equality between the two sides becomes a hashed key, and `address in net`
// on a table a look-up by prefix; what is left of the condition is tested on each pair that those give.
#include "optimizer/passes.h"
#include "plan/resolve.h"

namespace tq {
namespace {

struct KeyPair {
  Expr first;
  Expr second;
};

// The two arguments of a comparison, if one reads only the first input and the other only the second.
std::optional<KeyPair> sides_of(Expr term, const Node& join, ExprPool& pool) {
  if (!term->is_call("==") && !term->is_call("in")) return std::nullopt;
  const auto is_output = [&](Expr column) { return std::ranges::count(join.outputs, column) > 0; };
  for (const size_t first : {0, 1}) {
    const ExprSet left = columns_of(term->args[first]);
    const ExprSet right = columns_of(term->args[1 - first]);
    if (std::ranges::any_of(left, is_output) || right.empty() || !std::ranges::all_of(right, is_output)) continue;
    ExprMap definitions;
    for (size_t i = 0; i < join.outputs.size(); ++i) definitions[join.outputs[i]] = join.inputs[1].args[i];
    return KeyPair{term->args[first], pool.substitute(term->args[1 - first], definitions)};
  }
  return std::nullopt;
}

// Gives both sides one type, if equal values then have equal cells.
bool make_hashable(KeyPair& keys, ExprPool& pool) {
  const auto is_like_int = [](Expr key) {
    return key->type->kind == Kind::Int || key->type->kind == Kind::Enum ||
           (key->type->kind == Kind::UInt && key->bits < 64);
  };
  if (keys.first->type != keys.second->type && is_like_int(keys.first) && is_like_int(keys.second)) {
    keys = {pool.retype(keys.first, type_of(Kind::Int)), pool.retype(keys.second, type_of(Kind::Int))};
  }
  return keys.first->type == keys.second->type && keys.first->type->kind != Kind::List;
}

// For numbers of different types: keys that are equal wherever the numbers are, but also for a few other pairs.
bool make_roughly_hashable(KeyPair& keys, ExprPool& pool) {
  const auto is_number = [](Expr key) { return key->type->is_number() || key->type->kind == Kind::Enum; };
  if (!is_number(keys.first) || !is_number(keys.second)) return false;
  const bool has_float = keys.first->type->kind == Kind::Float || keys.second->type->kind == Kind::Float;
  const auto key_of = [&](Expr key) {
    return has_float ? convert(pool, key, type_of(Kind::Float)) : pool.retype(key, type_of(Kind::Int));
  };
  keys = {key_of(keys.first), key_of(keys.second)};
  return keys.first && keys.second;
}

void choose_method(Node& join, ExprPool& pool) {
  JoinSpec& spec = *join.as<JoinSpec>();
  std::vector<KeyPair> keys;
  std::optional<KeyPair> prefix;
  Exprs rest;
  for (const Expr term : conjuncts_of(join.condition)) {
    std::optional<KeyPair> sides = sides_of(term, join, pool);
    if (sides && term->is_call("==") && make_hashable(*sides, pool)) {
      keys.push_back(*sides);
    } else if (sides && !prefix && spec.range == JoinRange::Table && sides->first->type->kind == Kind::Addr &&
               sides->second->type->kind == Kind::Net) {
      prefix = sides;
    } else {
      if (sides && term->is_call("==") && make_roughly_hashable(*sides, pool)) keys.push_back(*sides);
      rest.push_back(term);
    }
  }
  if (prefix) keys.push_back(*prefix);
  spec.by_prefix = prefix.has_value();
  for (const auto& [first, second] : keys) {
    join.inputs[0].keys.push_back(first);
    join.inputs[1].keys.push_back(second);
  }
  join.condition = pool.all_of(rest);
}

}  // namespace

void choose_joins(Graph& graph) {
  for (const auto& node : graph.nodes) {
    if (node->is<JoinSpec>()) choose_method(*node, graph.exprs);
  }
}

}  // namespace tq
