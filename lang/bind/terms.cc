// Literals and operators.
#include <fmt/core.h>

#include "lang/bind/names.h"
#include "lang/bind/pasted.h"
#include "lang/bind/terms.h"
#include "lang/limits.h"
#include "plan/resolve.h"
#include "types/text.h"

namespace tq {
namespace {

Value literal_value(const Term& term, const Env& env) {
  const std::string& text = term.head.text;
  if (term.literal == Kind::Null) return {};
  if (term.literal == Kind::String) return Value::string(text);
  if (auto value = parse_value(type_of(term.literal), text, env.compilation().options.zone)) return *value;
  if (term.literal == Kind::Int) {
    if (auto value = parse_value(type_of(Kind::UInt), text)) return *value;
    fail(term.span, quoted(text) + " does not fit in 64 bits", "write a float, such as `1e20`");
  }
  static const std::map<Kind, std::string_view> hints = {
      {Kind::Addr, "an IPv4 address is four numbers from 0 to 255, and a net is written `10.0.0.0/8`"},
      {Kind::Net, "a prefix has at most 32 bits, or 128 for IPv6"},
      {Kind::Time, "write `2023-11-14T22:13:20Z`, in the years 1678 to 2261"},
  };
  fail(term.span, fmt::format("{} is no valid {}", quoted(text), type_of(term.literal)->name),
       hints.contains(term.literal) ? hints.at(term.literal) : "");
}

bool is_bare_arithmetic(const TermPtr& term) {
  static const std::set<std::string_view> symbols = {"+", "-", "*", "/", "//", "%", "&", "<<", ">>"};
  return term->form == Term::Form::Operator && term->args.size() == 2 && !term->parenthesized &&
         symbols.contains(term->head.text);
}

Expr bind_coalesce(const Term& term, const Env& env, Type expected) {
  if (std::ranges::any_of(term.args, is_bare_arithmetic)) {
    fail(term.head.span, "`??` and arithmetic need parentheses", "write `a - (b ?? 0)` or `(a - b) ?? 0`");
  }
  Exprs values = {bind_term(*term.args[0], env, expected)};
  values.push_back(bind_term(*term.args[1], env, values[0]->type));
  unify(values, term.span, env);
  return env.pool().coalesce(values[0], values[1]);
}

// Never null.
Expr holds(const Term& term, const Env& env) {
  return env.pool().coalesce(bind_condition(term, env), env.pool().boolean(false));
}

bool is_one_byte(const Term& term) {
  return term.form == Term::Form::Operator &&
         (term.head.text == "[]" || (term.head.text == "[:]" && term.args.back()->head.text == "1"));
}

Expr bind_operator(const Term& term, const Env& env, Type expected) {
  static const std::set<std::string_view> comparisons = {"==", "!=", "<", "<=", ">", ">=", "contains", "matches"};
  const std::string& symbol = term.head.text;
  ExprPool& pool = env.pool();
  if (comparisons.contains(symbol)) return bind_comparison(term, env);
  if (symbol == "in" || symbol == "not in") return bind_membership(term, env);
  if (symbol == "??") return bind_coalesce(term, env, expected);
  if (symbol == "[]") return bind_index(term, env);
  if (symbol == "[:]") return bind_slice(term, env);
  if (symbol == "xor") return call_function("!=", {holds(*term.args[0], env), holds(*term.args[1], env)}, term, env);
  const bool is_logic = symbol == "and" || symbol == "or" || symbol == "not";
  Exprs args;
  for (const TermPtr& arg : term.args) args.push_back(is_logic ? bind_condition(*arg, env) : bind_term(*arg, env));
  if (is_logic) return symbol == "not" ? pool.negate(args[0]) : symbol == "or" ? pool.any_of(args) : pool.all_of(args);
  if (symbol == "is null") return pool.is_null(args[0]);
  if (symbol == "is not null") return pool.is_not_null(args[0]);
  // `tcp[13] & 2` takes one byte for a number.
  if (symbol == "&" && args[0]->type->kind == Kind::Bytes && is_one_byte(*term.args[0]))
    args[0] = call_function("[]", {args[0], pool.integer(0)}, term, env);
  return call_function(symbol, args, term, env);
}

Expr bind_form(const Term& term, const Env& env, Type expected) {
  switch (term.form) {
    case Term::Form::Literal: return env.pool().constant(literal_value(term, env));
    case Term::Form::Constant: return env.pool().constant(term.constant);
    case Term::Form::Name: return bind_name(term, env, expected);
    case Term::Form::Call: return bind_call(term, env, expected);
    case Term::Form::Operator: return bind_operator(term, env, expected);
    default: return bind_list(term, env, expected);
  }
}

// What a user who wrote this call with these types probably wanted.
std::string mismatch_hint(const std::string& name, const Exprs& args, const Term& term, const Env& env) {
  for (const Expr arg : args) {
    if (std::string why = env.compilation().date_ambiguity_of(arg->is_call("_cell") ? arg->spelling : arg->name);
        !why.empty())
      return why;
  }
  const auto has = [&](Kind kind) {
    return std::ranges::any_of(args, [&](Expr arg) { return arg->type->kind == kind; });
  };
  const bool has_number = has(Kind::Int) || has(Kind::Float);
  if (term.form != Term::Form::Operator) return usage_hint(find_functions(name));
  if (name == "in" && !args[1]->type->element) return "`in` takes a list, such as `[80, 443]`, a net or a table";
  if (has(Kind::String) && (has(Kind::Time) || has(Kind::Duration))) {
    return "one side is text; a time has, in a table too, the form `2023-11-14` or `2023-11-14T22:13:20Z`";
  }
  if (name == "+" && has(Kind::String)) return "write `concat(a, b)`";
  if (has(Kind::Duration) && has_number) return "give the number a unit (`5s`, `100ms`), or write `seconds(d)`";
  if (has(Kind::Time) && has_number) return "write a time, such as `2023-11-14T22:13:20Z`, or a duration, such as `5s`";
  if (has(Kind::Bool) && (name == "contains" || name == "matches")) return R"(write `payload contains "text"`)";
  if (has(Kind::Bool) && name == "&") return "to join conditions, write `and`";
  for (const Expr arg : args) {
    if (arg->is_constant() && arg->type->kind == Kind::String && name != "contains" && name != "matches") {
      return "only strings are quoted: write " + quoted(arg->constant.as<Bytes>().text());
    }
  }
  return "convert one side with a cast, such as `int(x)` or `string(x)`";
}

}  // namespace

Expr bind_term(const Term& term, const Env& env, Type expected) {
  const Descent descent(env.compilation(), term.span);
  const Expr value = bind_form(term, env, expected);
  if (value->depth > kDeepestExpression) {
    fail(term.span, fmt::format("with its names expanded, this nests more than {} deep", kDeepestExpression));
  }
  return value;
}

Expr bind_condition(const Term& term, const Env& env) {
  const Expr value = bind_term(term, env);
  if (value->type->kind == Kind::Bool) warn_if_bare_flag(term, env);
  if (const Expr condition = convert(env.pool(), value, type_of(Kind::Bool))) return condition;
  if (const Expr condition = env.built_in ? nullptr : as_condition(value, term, env)) return condition;
  const std::string text(term.span.text());
  fail(term.span, fmt::format("a condition must be a bool, but this is of type {}", value->type->name),
       term.form == Term::Form::Name ? "to test that it is there, write " + quoted(text + " is not null")
       : term.form == Term::Form::Operator
           ? "compare it: " + quoted(text + " != 0")
           : "each side of `and` and `or` is a whole comparison; or write `x in [a, b]`");
}

Value bind_constant(const Term& term, const Env& env) {
  const Expr value = bind_term(term, env.without_record());
  if (!value->is_constant() || value->is_null()) fail(term.span, "this must be a constant that is not null");
  return value->constant;
}

int64_t bind_count(const Term& term, const Env& env, int64_t least) {
  const Value value = bind_constant(term, env);
  if (value.type()->kind != Kind::Int || value.as<int64_t>() < least) {
    fail(term.span, fmt::format("this must be a whole number, {} or more, but is {}", least, to_text(value)));
  }
  return value.as<int64_t>();
}

int64_t bind_duration(const Term& term, const Env& env, int64_t least) {
  const Value value = bind_constant(term, env);
  if (value.type()->kind != Kind::Duration) {
    fail(term.span, "this must be a duration, but is of type " + value.type()->name,
         value.type()->is_number() ? fmt::format("give it a unit, `{0}s`, or count records, `{0} rows`", to_text(value))
                                   : "");
  }
  if (value.as<int64_t>() < least) fail(term.span, least ? "this must be above zero" : "this must not be negative");
  return value.as<int64_t>();
}

std::string describe_types(const Exprs& values) {
  std::string text;
  for (size_t i = 0; i < values.size(); ++i) {
    text += (i == 0 ? "" : i + 1 < values.size() ? ", " : " and ") + values[i]->type->name;
  }
  return values.empty() ? "no arguments" : text;
}

Type unify(Exprs& values, Span span, const Env& env) {
  Type type = type_of(Kind::Null);
  for (const Expr value : values) {
    const Type common = common_type(type, value->type);
    if (!common) fail(span, fmt::format("these must be of one type, but are {} and {}", type->name, value->type->name));
    type = common;
  }
  for (Expr& value : values) value = convert(env.pool(), value, type);
  return type;
}

void fail_argument(const ArgumentError& error, const Term& call) {
  fail(error.index < call.args.size() ? call.args[error.index]->span : call.span, error.what(), error.hint);
}

Expr call_function(const std::string& name, const Exprs& args, const Term& term, const Env& env) {
  try {
    if (const Expr result = resolve_call(env.pool(), name, args)) return result;
  } catch (const ArgumentError& error) {
    fail_argument(error, term);
  }
  if (std::ranges::any_of(args, [](Expr arg) { return arg->type->kind == Kind::Null; })) {
    return env.pool().null(type_of(Kind::Null));
  }
  fail(term.span, fmt::format("{} does not take {}", quoted(term.head.text), describe_types(args)),
       mismatch_hint(name, args, term, env));
}

}  // namespace tq
