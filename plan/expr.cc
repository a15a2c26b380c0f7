#include "plan/expr.h"

#include <bit>

#include "base/hash.h"
#include "types/cell_ops.h"
#include "types/text.h"

namespace tq {
namespace {

bool is_never_null(Expr expr) {
  return (expr->kind >= ExprKind::And && expr->kind <= ExprKind::IsNull) || is_comparison(expr) ||
         (expr->overload && expr->overload->never_null) || (expr->is_constant() && !expr->is_null());
}

constexpr size_t kLongestExprText = 200;

void append_expr(Expr expr, std::string& out, bool nested) {
  if (out.size() > kLongestExprText) return;
  if (!expr->spelling.empty() && !expr->args.empty()) {
    const bool bracket = nested && expr->spelling.find(' ') != std::string::npos;
    out += bracket ? '(' + expr->spelling + ')' : expr->spelling;
    return;
  }
  const auto infix = [&](std::string_view separator, bool bracket) {
    if (bracket) out += '(';
    for (size_t i = 0; i < expr->args.size() && out.size() <= kLongestExprText; ++i) {
      if (i) out += separator;
      append_expr(expr->args[i], out, separator != ", ");
    }
    if (bracket) out += ')';
  };
  switch (expr->kind) {
    case ExprKind::Constant:
      out += expr->type->kind == Kind::String ? '"' + to_text(expr->constant) + '"' : to_text(expr->constant);
      return;
    case ExprKind::Column: out += expr->name; return;
    case ExprKind::And: return infix(" and ", nested);
    case ExprKind::Or: return infix(" or ", nested);
    case ExprKind::Coalesce: return infix(" ?? ", nested);
    case ExprKind::Retype: return append_expr(expr->args[0], out, nested);
    case ExprKind::Not: out += "not "; return append_expr(expr->args[0], out, true);
    case ExprKind::IsNull:
      append_expr(expr->args[0], out, true);
      out += " is null";
      return;
    case ExprKind::If: out += "if"; return infix(", ", true);
    case ExprKind::Call: break;
  }
  if (expr->args.size() == 2 && (is_comparison(expr) || std::string_view("+-*/%&<>").find(expr->name[0]) < 8)) {
    return infix(" " + expr->name + " ", nested);
  }
  out += expr->name;
  infix(", ", true);
}

}  // namespace

Expr ExprPool::add(ExprNode node) {
  node.id = static_cast<uint32_t>(nodes_.size());
  node.depth = 0;
  node.cost = node.overload ? node.overload->cost : 0;
  for (const Expr arg : node.args) {
    node.depth = std::max(node.depth, arg->depth + 1);
    node.cost = std::min(node.cost + arg->cost, 1e9F);
  }
  return &nodes_.emplace_back(std::move(node));
}

Expr ExprPool::intern(ExprNode node) {
  uint64_t hash = hash_bytes(Bytes::of(node.name), static_cast<uint64_t>(node.kind));
  for (const Expr arg : node.args) hash = hash_word(arg->id, hash);
  if (!node.constant.is_null()) hash = hash_cell(node.type, node.constant.cell(), hash);
  for (auto [each, end] = by_hash_.equal_range(hash); each != end; ++each) {
    const Expr other = each->second;
    if (other->kind == node.kind && other->type == node.type && other->args == node.args && other->name == node.name &&
        other->constant == node.constant) {
      return other;
    }
  }
  return by_hash_.emplace(hash, add(std::move(node)))->second;
}

Expr ExprPool::constant(const Value& value) {
  const bool is_integer = value.type()->is_integer() || value.type()->kind == Kind::Enum;
  const unsigned bits = is_integer ? static_cast<unsigned>(std::bit_width(value.as<uint64_t>() | 1)) : 64;
  return intern({.kind = ExprKind::Constant, .type = value.type(), .constant = value, .bits = bits});
}

Expr ExprPool::column(std::string name, Type type, unsigned bits) {
  return add({.kind = ExprKind::Column, .type = type, .name = std::move(name), .bits = bits});
}

Expr ExprPool::call(std::string name, Exprs args, Overload overload) {
  ExprNode node{.kind = ExprKind::Call, .type = overload.result, .args = std::move(args), .name = std::move(name)};
  node.bits = overload.bits;
  node.overload = std::make_shared<Overload>(std::move(overload));
  return fold_call(std::move(node));
}

Expr ExprPool::fold_call(ExprNode node) {
  if (!std::ranges::all_of(node.args, &ExprNode::is_constant)) return intern(std::move(node));
  static constexpr uint8_t kNull = 1;
  std::vector<Column> args;
  for (const Expr arg : node.args)
    args.push_back({arg->type, arg->constant.cell(), arg->is_null() ? &kNull : kNoNulls});
  Arena arena;
  Report report;
  ColumnBuffer out(node.type, 1);
  node.overload->kernel({args, first_rows(1), arena, report}, out);
  if (report.overflows) return intern(std::move(node));  // left for the run to count
  return out.view().nulls[0] ? null(node.type) : constant(Value::from_cell(node.type, out.cell(0)));
}

Expr ExprPool::junction(ExprKind kind, const Exprs& conditions) {
  const bool decisive = kind == ExprKind::Or;
  Exprs terms;
  std::unordered_set<Expr> seen;
  for (const Expr condition : conditions) {
    for (const Expr term : condition->kind == kind ? condition->args : Exprs{condition}) {
      if (term->is_constant() && term->is_true() == decisive) return boolean(decisive);
      if (!term->is_constant() && seen.insert(term).second) terms.push_back(term);
    }
  }
  if (terms.empty()) return boolean(!decisive);
  if (terms.size() == 1 && is_never_null(terms[0])) return terms[0];
  return intern({.kind = kind, .type = type_of(Kind::Bool), .args = std::move(terms)});
}

Expr ExprPool::negate(Expr condition) {
  if (condition->is_constant()) return boolean(!condition->is_true());
  if (condition->kind == ExprKind::Not) return all_of(condition->args);
  return intern({.kind = ExprKind::Not, .type = type_of(Kind::Bool), .args = {condition}});
}

Expr ExprPool::is_null(Expr value) {
  if (value->is_null() || is_never_null(value)) return boolean(value->is_null());
  return intern({.kind = ExprKind::IsNull, .type = type_of(Kind::Bool), .args = {value}});
}

Expr ExprPool::coalesce(Expr first, Expr second) {
  if (first->is_null()) return second;
  if (is_never_null(first) || second->is_null()) return first;
  return intern({.kind = ExprKind::Coalesce,
                 .type = first->type,
                 .args = {first, second},
                 .bits = std::max(first->bits, second->bits)});
}

Expr ExprPool::choose(Expr condition, Expr then, Expr otherwise) {
  if (condition->is_constant() || then == otherwise) return condition->is_true() ? then : otherwise;
  return intern({.kind = ExprKind::If,
                 .type = then->type,
                 .args = {condition, then, otherwise},
                 .bits = std::max(then->bits, otherwise->bits)});
}

Expr ExprPool::retype(Expr value, Type type) {
  if (value->kind == ExprKind::Retype) value = value->args[0];
  if (value->type == type) return value;
  if (value->is_null()) return null(type);
  if (value->is_constant()) return constant(Value::from_cell(type, value->constant.cell()));
  return intern({.kind = ExprKind::Retype, .type = type, .args = {value}, .bits = value->bits});
}

Expr ExprPool::with_args(Expr expr, Exprs args) {
  if (args == expr->args) return expr;
  switch (expr->kind) {
    case ExprKind::And:
    case ExprKind::Or: return junction(expr->kind, args);
    case ExprKind::Not: return negate(args[0]);
    case ExprKind::IsNull: return is_null(args[0]);
    case ExprKind::Coalesce: return coalesce(args[0], args[1]);
    case ExprKind::If: return choose(args[0], args[1], args[2]);
    case ExprKind::Retype: return retype(args[0], expr->type);
    default: break;
  }
  ExprNode node = *expr;
  node.args = std::move(args);
  return fold_call(std::move(node));
}

Expr ExprPool::substitute(Expr expr, ExprMap& replacements) {
  if (const auto found = replacements.find(expr); found != replacements.end()) return found->second;
  if (expr->args.empty()) return expr;
  Exprs args;
  for (const Expr arg : expr->args) args.push_back(substitute(arg, replacements));
  const Expr result = with_args(expr, std::move(args));
  return replacements[expr] = result;
}

void visit_parts(Expr expr, const std::function<bool(Expr)>& visitor) {
  std::unordered_set<Expr> seen;
  for (Exprs stack = {expr}; !stack.empty();) {
    const Expr part = stack.back();
    stack.pop_back();
    if (seen.insert(part).second && visitor(part)) stack.insert(stack.end(), part->args.rbegin(), part->args.rend());
  }
}

ExprSet columns_of(Expr expr) {
  ExprSet columns;
  visit_parts(expr, [&](Expr part) {
    if (part->kind == ExprKind::Column) columns.insert(part);
    return true;
  });
  return columns;
}

Exprs conjuncts_of(Expr condition) {
  if (condition->is_true()) return {};
  return condition->kind == ExprKind::And ? condition->args : Exprs{condition};
}

bool is_comparison(Expr expr) {
  static constexpr std::string_view kNames[] = {"==", "!=", "<",        "<=",       ">",
                                                ">=", "in", "_between", "contains", "matches"};
  return expr->kind == ExprKind::Call && std::ranges::count(kNames, expr->name);
}

std::string to_text(Expr expr) {
  std::string text;
  append_expr(expr, text, false);
  if (text.size() > kLongestExprText) text.replace(kLongestExprText, text.size(), "...");
  return text;
}

}  // namespace tq
