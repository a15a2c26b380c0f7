// Removes conditions that earlier ones imply, finds those that cannot hold together, and turns a long `or` of
// equalities into one look-up. Constants were folded as the expressions were built; this folds what becomes constant.
#include <map>

#include "optimizer/passes.h"
#include "optimizer/ranges.h"
#include "plan/resolve.h"

namespace tq {
namespace {

constexpr size_t kFewestValuesForLookUp = 4;

// `x == 1 or x == 2 or ...` becomes `x in [1, 2, ...]`.
Expr gather_equalities(Expr any, ExprPool& pool) {
  std::map<Expr, std::vector<Value>, ExprOrder> values;
  const auto is_equality = [](Expr term) {
    return term->is_call("==") && term->args[1]->is_constant() && term->args[0]->type == term->args[1]->type &&
           term->args[0]->type->kind != Kind::List;
  };
  for (const Expr term : any->args) {
    if (is_equality(term)) values[term->args[0]].push_back(term->args[1]->constant);
  }
  ExprMap look_ups;
  for (const auto& [subject, list] : values) {
    if (list.size() < kFewestValuesForLookUp) continue;
    look_ups[subject] = resolve_call(pool, "in", {subject, pool.constant(Value::list(subject->type, list))});
  }
  Exprs terms;
  for (const Expr term : any->args)
    terms.push_back(is_equality(term) && look_ups[term->args[0]] ? look_ups[term->args[0]] : term);
  return pool.any_of(terms);
}

// `tcp or udp` becomes one test.
Expr gather_layers(Expr any, ExprPool& pool) {
  Exprs terms;
  for (const Expr term : any->args) {
    const auto tests_same_packet = [&](Expr other) {
      return other->is_call("has_layers") && other->args[0] == term->args[0];
    };
    const auto same = term->is_call("has_layers") ? std::ranges::find_if(terms, tests_same_packet) : terms.end();
    if (same == terms.end()) {
      terms.push_back(term);
    } else {
      const std::string spelling = to_text(*same) + " or " + to_text(term);
      *same = test_layers(pool, term->args[0],
                          (*same)->args[1]->constant.as<uint8_t>() | term->args[1]->constant.as<uint8_t>());
      if ((*same)->spelling.empty()) (*same)->spelling = spelling;
    }
  }
  return pool.any_of(terms);
}

// What the filters above a point guarantee.
struct Facts {
  std::unordered_set<Expr> true_terms;
  Ranges ranges;
};

class Simplifier {
 public:
  Simplifier(ExprPool& pool, const Facts& facts) : pool_(pool), facts_(facts) {}

  Expr simplify(Expr expr) {
    if (facts_.true_terms.contains(expr)) return pool_.boolean(true);
    // `_framed` counts losses, and its term may run before those that imply its guard.
    if (expr->args.empty() || expr->is_call("_framed")) return expr;
    if (const auto done = done_.find(expr); done != done_.end()) return done->second;
    Exprs args;
    for (const Expr arg : expr->args) args.push_back(simplify(arg));
    Expr result = pool_.with_args(expr, std::move(args));
    if (result->kind == ExprKind::Or) result = gather_equalities(result, pool_);
    if (result->kind == ExprKind::Or) result = gather_layers(result, pool_);
    return done_[expr] = result;
  }

 private:
  ExprPool& pool_;
  const Facts& facts_;
  ExprMap done_;
};

// Adds the filter's terms to `facts`.
Expr simplify_filter(Expr condition, Facts& facts, ExprPool& pool) {
  Exprs terms;
  for (const Expr written : conjuncts_of(condition)) {
    const Expr term = Simplifier(pool, facts).simplify(written);
    facts.true_terms.insert(written);
    for (const Expr part : conjuncts_of(term)) {
      facts.true_terms.insert(part);
      if (facts.true_terms.contains(pool.negate(part))) return pool.boolean(false);
      if (facts.ranges.narrow(part)) terms.push_back(part);
    }
  }
  if (facts.ranges.is_empty()) return pool.boolean(false);
  std::erase_if(terms, [&](Expr term) { return facts.ranges.is_superseded(term); });
  return pool.all_of(terms);
}

}  // namespace

void simplify_conditions(Graph& graph) {
  std::unordered_map<const Node*, std::shared_ptr<const Facts>> facts_after;
  const auto nothing = std::make_shared<const Facts>();
  for (const auto& node : graph.nodes) {
    std::shared_ptr<const Facts> facts = nothing;
    if (node->is<FilterSpec>()) {
      auto more = std::make_shared<Facts>(*facts_after[node->input().node]);
      condition_of(*node) = simplify_filter(condition_of(*node), *more, graph.exprs);
      facts = more;
    } else if (!node->inputs.empty()) {
      for (size_t port = 0; port < node->inputs.size(); ++port) {
        Simplifier simplifier(graph.exprs, *facts_after[node->inputs[port].node]);
        node->for_each_read(port, [&](Expr& value) { value = simplifier.simplify(value); });
      }
      if (const NodeTraits traits = traits_of(*node); traits.passes_columns && traits.passes_records)
        facts = facts_after[node->input().node];
    }
    facts_after[node.get()] = facts;
  }
}

}  // namespace tq
