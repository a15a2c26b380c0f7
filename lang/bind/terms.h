// From terms to typed expressions.
#pragma once

#include "lang/bind/env.h"

namespace tq {

// `expected`, if an enum, gives meaning to its members' names.
Expr bind_term(const Term& term, const Env& env, Type expected = nullptr);
Expr bind_condition(const Term& term, const Env& env);
Value bind_constant(const Term& term, const Env& env);
int64_t bind_count(const Term& term, const Env& env, int64_t least = 1);
int64_t bind_duration(const Term& term, const Env& env, int64_t least = 1);
// Converts the values to one type, and returns it.
Type unify(Exprs& values, Span span, const Env& env);
// A call that must resolve; `term` gives the places for errors.
Expr call_function(const std::string& name, const Exprs& args, const Term& term, const Env& env);
[[noreturn]] void fail_argument(const ArgumentError& error, const Term& call);
std::string describe_types(const Exprs& values);
// The line of help of a function or an aggregate, from its overloads.
std::string usage_hint(const auto& overloads) {
  for (const auto& overload : overloads) {
    if (!overload.signature.empty()) return quoted(overload.signature) + ": " + overload.help;
  }
  return {};
}

// In comparisons.cc.
Expr bind_comparison(const Term& term, const Env& env);
Expr bind_membership(const Term& term, const Env& env);
Expr bind_list(const Term& term, const Env& env, Type expected);

// In calls.cc.
Expr bind_call(const Term& term, const Env& env, Type expected);
AggregateCall make_aggregate(const std::string& name, Exprs args, const Term& term, const Env& env);
Macro enter_macro(const Declaration& declaration, Terms args, Span span, const Env& env);

}  // namespace tq
