// Typed expressions. They are interned, so equal expressions are the same pointer and common parts are shared.
#pragma once

#include <deque>
#include <functional>
#include <set>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "types/function.h"

namespace tq {

enum class ExprKind : uint8_t {
  Constant,
  Column,  // an output of some operator
  Call,
  And,  // of any number of conditions; this and the next three are never null
  Or,
  Not,
  IsNull,
  Coalesce,
  If,
  Retype,  // the same cells under another type
};

struct ExprNode;
using Expr = const ExprNode*;
using Exprs = std::vector<Expr>;

struct ExprNode {
  ExprKind kind = ExprKind::Constant;
  Type type = nullptr;
  Exprs args;
  std::string name;  // of a function; of a column, for people
  Value constant;
  std::shared_ptr<const Overload> overload;
  unsigned bits = 64;  // as in Argument

  // Set by the pool.
  uint32_t id = 0;  // in order of creation
  uint32_t depth = 0;
  float cost = 0;  // with that of the arguments

  mutable std::string spelling;  // how a query would write it, if the binder said

  bool is_constant() const { return kind == ExprKind::Constant; }
  bool is_null() const { return is_constant() && constant.is_null(); }
  bool is_true() const { return is_constant() && type->kind == Kind::Bool && constant.as<bool>(); }
  bool is_false() const { return is_constant() && type->kind == Kind::Bool && !constant.as<bool>(); }
  bool is_call(std::string_view function) const { return kind == ExprKind::Call && name == function; }
};

// Orders by creation, so that plans do not depend on addresses.
struct ExprOrder {
  bool operator()(Expr a, Expr b) const { return a->id < b->id; }
};
using ExprSet = std::set<Expr, ExprOrder>;
using ExprMap = std::unordered_map<Expr, Expr>;

// Owns expressions. It folds those whose arguments are constants, and flattens `and` and `or`.
class ExprPool {
 public:
  Expr constant(const Value& value);
  Expr boolean(bool value) { return constant(Value::boolean(value)); }
  Expr integer(int64_t value) { return constant(Value::integer(value)); }
  Expr null(Type type) { return constant(Value::null(type)); }
  // A new column, equal to no other.
  Expr column(std::string name, Type type, unsigned bits = 64);
  Expr column_like(Expr value, std::string name) { return column(std::move(name), value->type, value->bits); }
  // `name` and the result's type must tell this overload from every other that takes the same arguments.
  Expr call(std::string name, Exprs args, Overload overload);
  Expr all_of(const Exprs& conditions) { return junction(ExprKind::And, conditions); }
  Expr any_of(const Exprs& conditions) { return junction(ExprKind::Or, conditions); }
  Expr negate(Expr condition);
  Expr is_null(Expr value);
  Expr is_not_null(Expr value) { return negate(is_null(value)); }
  Expr coalesce(Expr first, Expr second);
  Expr choose(Expr condition, Expr then, Expr otherwise);
  Expr retype(Expr value, Type type);

  // The same operation on other arguments of the same types.
  Expr with_args(Expr expr, Exprs args);
  // Replaces the parts that `replacements` names, and remembers the other parts there.
  Expr substitute(Expr expr, ExprMap& replacements);
  Expr at(uint32_t id) const { return &nodes_.at(id); }

 private:
  Expr junction(ExprKind kind, const Exprs& conditions);
  Expr fold_call(ExprNode node);
  Expr intern(ExprNode node);
  Expr add(ExprNode node);

  std::deque<ExprNode> nodes_;
  std::unordered_multimap<uint64_t, Expr> by_hash_;
};

// Calls `visitor` once for each distinct part, and goes into those for which it returns true.
void visit_parts(Expr expr, const std::function<bool(Expr)>& visitor);
ExprSet columns_of(Expr expr);
// The terms of an `and`; else the condition itself.
Exprs conjuncts_of(Expr condition);
// Whether `expr` is a comparison, and so false whenever one of its arguments is null.
bool is_comparison(Expr expr);
// For people; cut short if very long.
std::string to_text(Expr expr);

}  // namespace tq
