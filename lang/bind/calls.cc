// Calls: of definitions, functions, aggregates and the look-backs.
#include <fmt/core.h>

#include "functions/calendar.h"
#include "lang/bind/editing.h"
#include "lang/bind/indicators.h"
#include "lang/bind/names.h"
#include "lang/bind/pasted.h"
#include "lang/bind/stages.h"
#include "lang/bind/terms.h"
#include "lang/declared/fields.h"
#include "lang/errors/names.h"
#include "plan/list_filter.h"
#include "plan/resolve.h"
#include "types/text.h"

namespace tq {
namespace {

void expect_arguments(const Term& call, size_t count, std::string_view usage) {
  if (call.args.size() != count) {
    fail(call.span, fmt::format("{} takes {} argument{}", quoted(call.head.text), count, count == 1 ? "" : "s"),
         "write " + quoted(usage));
  }
}

Expr bind_if(const Term& term, const Env& env, Type expected) {
  expect_arguments(term, 3, "if(condition, then, otherwise)");
  const Expr condition = bind_condition(*term.args[0], env);
  Exprs values = {bind_term(*term.args[1], env, expected)};
  values.push_back(bind_term(*term.args[2], env, values[0]->type->kind == Kind::Enum ? values[0]->type : expected));
  unify(values, term.span, env);
  return env.pool().choose(condition, values[0], values[1]);
}

Expr bind_aggregate(const Term& term, const Env& env) {
  Grouping& grouping = *env.grouping;
  const Env inner = env.reading(*grouping.input);
  Exprs args;
  for (const TermPtr& arg : term.args) args.push_back(bind_term(*arg, inner));
  AggregateCall call = make_aggregate(term.head.text, args, term, env);
  if (term.condition) call.condition = bind_condition(*term.condition, inner);
  return grouping.calls.emplace_back(std::move(call)).output;
}

Expr bind_look_back(const Term& term, const Env& env) {
  const bool is_prev = term.head.text == "prev";
  expect_arguments(term, 1, is_prev ? "prev(ts)" : "running(sum(len))");
  if (env.element)
    fail(term.head.span, quoted(term.head.text) + " cannot be used in a `filter`", "compute it first, with `set`");
  if (!env.stream || env.grouping) {
    fail(term.head.span, quoted(term.head.text) + " cannot be used here",
         env.grouping ? "use it in a `set` before or after the `agg`" : "it looks back along a stream");
  }
  Stream& stream = *env.stream;
  check_can_keep_state(term.head, stream);
  Grouping grouping{&stream};
  Expr value = nullptr;
  if (is_prev) {
    const Expr arg = bind_term(*term.args[0], env);
    value = grouping.calls.emplace_back(make_aggregate("_prev", {arg}, term, env)).output;
  } else {
    Env inner = env;
    inner.grouping = &grouping;
    value = bind_term(*term.args[0], inner);
    if (grouping.calls.empty()) fail(term.args[0]->span, "`running` takes an aggregate", "write `running(sum(len))`");
  }
  append_node({.spec = RunningSpec{}, .inputs = {stream.scoped_port()}, .aggregates = grouping.calls}, term.head,
              stream, env);
  if (!is_prev) env.compilation().look_of(value).is_level = true;
  return value;
}

// Unlike the other casts, it depends on the zone.
Expr time_from_text(Expr text, const Env& env) {
  const auto parse = [zone = env.compilation().options.zone](const Call& call, ColumnBuffer& out) {
    const Column& texts = call.args[0];
    for (const Row row : call.rows) {
      out.set_null(row);
      if (texts.nulls[row]) continue;
      if (const auto time = parse_value(out.type(), texts.as<Bytes>()[row].text(), zone))
        out.set(row, time->as<int64_t>());
    }
  };
  return env.pool().call("time", {text}, {.result = type_of(Kind::Time), .kernel = parse, .cost = 30});
}

Expr bind_filter(const Term& term, const Env& env) {
  expect_arguments(term, 2, "filter(dns.a, it in 10.0.0.0/8)");
  const Expr list = bind_term(*term.args[0], env);
  if (!list->type->element) fail(term.args[0]->span, "`filter` takes a list, but this is of type " + list->type->name);
  Env inner = env;
  inner.element = env.pool().column("it", list->type->element);
  const Expr kept = filter_list(env.pool(), list, inner.element, bind_condition(*term.args[1], inner));
  env.program->set_record_type(kept, env.program->record_type_of(list));
  return kept;
}

// A cast to an enum, or to a value type of an extension.
Expr bind_cast(const Term& term, const Env& env) {
  const Type type = find_enum(term.head.text, env);
  if (!type) fail_unknown_function(term.head, env);
  expect_arguments(term, 1, term.head.text + "(number)");
  const Expr number = call_function("int", {bind_term(*term.args[0], env, type)}, term, env);
  return convert(env.pool(), number, type);
}

}  // namespace

Macro enter_macro(const Declaration& declaration, Terms args, Span span, const Env& env) {
  const std::string& name = declaration.name.text;
  for (const Macro* outer = env.macro; outer; outer = outer->caller) {
    if (outer->declaration == &declaration)
      fail(span, quoted(name) + " uses itself", "definitions cannot be recursive");
  }
  if (args.size() != declaration.parameters.size()) {
    fail(span,
         fmt::format("{} takes {} argument{}, not {}", quoted(name), declaration.parameters.size(),
                     declaration.parameters.size() == 1 ? "" : "s", args.size()),
         "it is defined at " + place_of(declaration.name.span));
  }
  return {&declaration, std::move(args), env.macro};
}

AggregateCall make_aggregate(const std::string& name, Exprs args, const Term& term, const Env& env) {
  std::optional<AggregateOverload> overload;
  try {
    overload = resolve_aggregate(env.pool(), name, args);
  } catch (const ArgumentError& error) {
    fail_argument(error, term);
  }
  if (!overload) {
    const bool sums_bool = name == "sum" && args.size() == 1 && args[0]->type->kind == Kind::Bool;
    fail(term.span, fmt::format("{} does not take {}", quoted(term.head.text), describe_types(args)),
         sums_bool                                 ? "write `count(where ...)`"
         : !args.empty() && args[0]->type->element ? "take its elements one by one: `unnest x = LIST | agg ...`"
                                                   : usage_hint(find_aggregates(name)));
  }
  const Expr output =
      env.pool().column(term.form == Term::Form::Call ? default_name(term, env) : name, overload->result);
  if (const Unit unit = overload->traits.keeps_unit ? env.compilation().unit_of(args[0]) : Unit::None;
      is_measure(unit) || name == "first" || name == "last") {
    env.compilation().set_unit(output, unit);
  }
  return {name, std::move(*overload), std::move(args), nullptr, output};
}

Expr bind_call(const Term& term, const Env& env, Type expected) {
  const std::string& name = term.head.text;
  const Declaration* definition = env.built_in ? nullptr : env.program->find(name, Declaration::Form::Def);
  const bool is_aggregate = !definition && !find_aggregates(name).empty();
  if (is_aggregate && env.grouping) return bind_aggregate(term, env);
  if (is_aggregate && find_functions(name).empty()) {
    const bool is_extreme = (name == "min" || name == "max") && term.args.size() > 1;
    fail(term.span, quoted(name) + " is an aggregate, and cannot be used here",
         is_extreme ? "for the values of one record, write `least(a, b)` or `greatest(a, b)`"
                    : fmt::format("compute it in an `agg` of its own, `agg n = {0} by src | where n > 10`, or write "
                                  "`running({0})`",
                                  term.span.text().substr(0, 60)));
  }
  if (term.condition) fail(term.condition->span, "only an aggregate takes a `where`");
  if (definition) {
    const Macro macro = enter_macro(*definition, term.args, term.span, env);
    Env inner = env;
    inner.macro = &macro;
    return bind_term(*definition->value, inner, expected);
  }
  if (name == "if") return bind_if(term, env, expected);
  if (name == "prev" || name == "running") return bind_look_back(term, env);
  const bool is_users_enum = !env.built_in && env.program->find(name, Declaration::Form::Enum);
  if (name == "filter" && !is_users_enum) return bind_filter(term, env);
  if (name == "len" && !is_users_enum && find_functions(name).empty()) return bind_len(term, env);
  if (name == "anonymize" && !is_users_enum && find_functions(name).size() == 1) return bind_anonymize(term, env);
  if (find_functions(name).empty()) return bind_cast(term, env);
  Exprs args;
  for (const TermPtr& arg : term.args)
    args.push_back(bind_term(*arg, env, is_users_enum ? find_enum(name, env) : nullptr));
  if (name == "time" && args.size() == 1 && args[0]->type->kind == Kind::String) return time_from_text(args[0], env);
  // A function that came later than the user's enum of that name must not take its place.
  if (is_users_enum && !resolve_call(env.pool(), name, args)) return bind_cast(term, env);
  if (name == "indicator") return bind_indicator(args, term, env);
  std::vector<Type> types;
  for (const Expr arg : args) types.push_back(arg->type);
  if (auto zoned = overload_in_zone(name, types, env.compilation().options.zone))
    return env.pool().call(name, args, *zoned);
  const Expr result = call_function(name, args, term, env);
  if (name == "bin" && !result->is_constant() && args[1]->is_constant() && result->type->kind != Kind::Time &&
      result->type == args[1]->type) {
    env.compilation().look_of(result) = {env.compilation().unit_of(args[0]), args[1]->constant};
  }
  return result;
}

}  // namespace tq
