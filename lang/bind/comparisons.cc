// Comparisons, `in` and lists.
#include <fmt/core.h>

#include "base/ascii.h"
#include "lang/bind/names.h"
#include "lang/bind/pasted.h"
#include "lang/bind/terms.h"
#include "lang/limits.h"
#include "plan/replaceable.h"
#include "plan/resolve.h"

namespace tq {
namespace {

Type element_type(Type type) { return type && type->kind == Kind::List ? type->element : type; }

// Lets a constant take the form that Wireshark's users give it: 0 and 1 for a flag, an enum's name in quotes.
Expr adapt_constant(Expr value, Type other, ExprPool& pool) {
  if (!value->is_constant() || value->is_null()) return value;
  if (other->kind == Kind::Bool && value->type->kind == Kind::Int && value->constant.as<uint64_t>() <= 1) {
    return pool.boolean(value->constant.as<int64_t>());
  }
  if (other->kind == Kind::Enum && value->type->kind == Kind::String) {
    if (const EnumMember* member = other->member_named(value->constant.as<Bytes>().text())) {
      return pool.constant(Value::of(other, member->value));
    }
  }
  if (other->kind == Kind::Extension && value->type->kind == Kind::String) {
    if (const auto cell = other->extension.parse(value->constant.as<Bytes>().text())) {
      return pool.constant(Value::of(other, *cell));
    }
  }
  return value;
}

// A table holds an enum's members as text.
Expr as_text_if_needed(Expr value, Expr other, const Term& term, const Env& env) {
  const bool needed = value->type->kind == Kind::Enum && element_type(other->type)->kind == Kind::String &&
                      (!other->is_constant() || other->type->kind == Kind::List);
  return needed ? call_function("string", {value}, term, env) : value;
}

// Applies a test to args[0]. A test of a field that is null unless some condition holds becomes that condition and
// the test, and a test of a list made of a few fields becomes a test of each: both are cheaper and can be reordered.
Expr apply_test(const std::string& name, Exprs args, const Term& term, const Env& env) {
  ExprPool& pool = env.pool();
  const Expr subject = args[0];
  if (subject->kind == ExprKind::If && subject->args[2]->is_null()) {
    args[0] = subject->args[1];
    return pool.all_of({subject->args[0], apply_test(name, args, term, env)});
  }
  const bool against_scalar = name == "in" || args[1]->type->kind != Kind::List;
  if (subject->is_call("_list") && name != "!=" && name != "contains" && against_scalar) {
    Exprs tests;
    for (const Expr element : subject->args) {
      args[0] = element;
      tests.push_back(apply_test(name, args, term, env));
    }
    return pool.any_of(tests);
  }
  if (std::ranges::any_of(args, [](Expr arg) { return arg->type->kind == Kind::Null; })) return pool.boolean(false);
  return call_function(name, args, term, env);
}

Expr make_list(Exprs elements, const Term& term, const Env& env) {
  Type type = unify(elements, term.span, env);
  if (type->kind == Kind::List) fail(term.span, "a list cannot hold lists");
  if (!std::ranges::all_of(elements, &ExprNode::is_constant)) return call_function("_list", elements, term, env);
  std::vector<Value> values;
  for (const Expr element : elements) values.push_back(element->constant);
  return env.pool().constant(Value::list(type->kind == Kind::Null ? type_of(Kind::Int) : type, values));
}

Expr bind_element(const Term& term, const Env& env, Type expected, bool is_compared = true) {
  if (const Expr spelled = is_compared ? constant_beside(expected, term, env) : nullptr) return spelled;
  const Expr value = bind_term(term, env, expected);
  return expected ? adapt_constant(value, expected, env.pool()) : value;
}

struct TableColumn {
  std::shared_ptr<const LookupTable> table;
  size_t index = 0;
};

// That of a one-column table or `TABLE.COLUMN`, if the term names one that is not joined.
std::optional<TableColumn> table_column(const Term& term, const Env& env) {
  const std::string& name = term.head.text;
  const std::string owner = name.substr(0, name.find('.'));
  const Declaration* declaration =
      term.form == Term::Form::Name ? env.program->find(owner, Declaration::Form::Table) : nullptr;
  if (!declaration || (owner != name && (find_in_record(name, term.span, env) || find_in_table_of_any_case(name, env))))
    return std::nullopt;
  const auto table = env.compilation().load_table(env.program->path_of(*declaration), declaration->value->span);
  std::vector<std::string> names;
  for (const LookupTable::Column& column : table->columns) {
    if (names.emplace_back(owner + "." + column.name) == name || (owner == name && table->columns.size() == 1)) {
      return TableColumn{table, names.size() - 1};
    }
  }
  const auto matches = [lower = lower_case(name)](const std::string& other) { return lower_case(other) == lower; };
  if (std::ranges::count_if(names, matches) == 1) {
    return TableColumn{table, static_cast<size_t>(std::ranges::find_if(names, matches) - names.begin())};
  }
  fail(term.span, owner == name ? "`in` takes a table of one column" : "no column " + quoted(name),
       "write " + quoted_list(names));
}

// The test against a column that a live run may read again. It is null if the types do not fit.
Expr test_replaceable(Expr subject, const TableColumn& place, const Term& term, const Env& env) {
  Compilation& compilation = env.compilation();
  if (subject->is_call("_list")) {
    Exprs tests;
    for (const Expr element : subject->args) tests.push_back(test_replaceable(element, place, term, env));
    return std::ranges::count(tests, nullptr) ? nullptr : env.pool().any_of(tests);
  }
  if (subject->is_constant())
    compilation.warn(term.span, "this test is made once, and not again when the table is", "test a field");
  const LookupTable::Column& column = place.table->columns[place.index];
  if (subject->type->kind == Kind::Enum && !column.type->is_number())
    subject = call_function("string", {subject}, term, env);
  return compilation.options.replaceable->test_membership(env.pool(), subject, place.table, place.index, [&] {
    return compilation.list_of_column(*place.table, column)->constant;
  });
}

Expr test_membership(Expr subject, const Term& term, const Env& env) {
  const auto [set, where] = peel(*term.args[1], env);
  const Type expected = element_type(subject->type);
  const auto test_in = [&](Expr values) {
    const bool is_empty = values->is_constant() && values->type->element && values->constant.as<List>().size == 0;
    if (is_empty) return env.pool().boolean(false);
    return apply_test("in", {as_text_if_needed(subject, values, term, env), values}, term, env);
  };
  if (const std::optional<TableColumn> place = table_column(*set, where)) {
    const Expr test = env.compilation().options.replaceable ? test_replaceable(subject, *place, term, env) : nullptr;
    return test ? test : test_in(env.compilation().list_of_column(*place->table, place->table->columns[place->index]));
  }
  if (set->form != Term::Form::List) return test_in(bind_term(*set, where, expected));
  Exprs elements;
  Exprs ranges;
  for (const TermPtr& element : set->args) {
    if (element->form != Term::Form::Range) {
      elements.push_back(bind_element(*element, where, expected));
      continue;
    }
    const Expr low = bind_element(*element->args[0], where, expected);
    const Expr high = bind_element(*element->args[1], where, expected);
    ranges.push_back(apply_test("_between", {subject, low, high}, term, env));
  }
  ranges.insert(ranges.begin(), test_in(make_list(elements, *set, env)));
  return env.pool().any_of(ranges);
}

}  // namespace

Expr bind_comparison(const Term& term, const Env& env) {
  Exprs sides(2);
  const size_t first = is_unknown_word(*term.args[0], env) && !is_unknown_word(*term.args[1], env) ? 1 : 0;
  const bool searches = first == 0 && (term.head.text == "contains" || term.head.text == "matches");
  sides[first] = searches ? bind_contents(*term.args[0], env) : bind_term(*term.args[first], env);
  const Type type = element_type(sides[first]->type);
  sides[1 - first] = constant_beside(type, *term.args[1 - first], env);
  if (!sides[1 - first]) sides[1 - first] = bind_term(*term.args[1 - first], env, type);
  if (sides[0]->is_constant() && !sides[1]->is_constant() && term.args[0]->form == Term::Form::Literal) {
    if (const Expr spelled = constant_beside(element_type(sides[1]->type), *term.args[0], env)) sides[0] = spelled;
  }
  for (const size_t i : {0, 1}) {
    warn_if_read_otherwise(*term.args[i], *term.args[1 - i], env);
    if (term.args[i]->form == Term::Form::Literal && term.args[i]->literal == Kind::Null) {
      env.compilation().warn(term.span, "a comparison with null is always false", "write `is null` or `is not null`");
    }
    sides[i] = adapt_constant(sides[i], element_type(sides[1 - i]->type), env.pool());
  }
  for (const size_t i : {0, 1}) sides[i] = as_text_if_needed(sides[i], sides[1 - i], term, env);
  return apply_test(term.head.text, sides, term, env);
}

Expr bind_membership(const Term& term, const Env& env) {
  ExprPool& pool = env.pool();
  const Expr subject = bind_term(*term.args[0], env);
  const Expr is_member = test_membership(subject, term, env);
  if (term.head.text == "in") return is_member;
  Exprs conditions = {pool.is_not_null(subject), pool.negate(is_member)};
  const auto [set, where] = peel(*term.args[1], env);
  if (set->form != Term::Form::List && !table_column(*set, where)) {
    conditions.push_back(pool.is_not_null(bind_term(*set, where, element_type(subject->type))));
  }
  return pool.all_of(conditions);
}

Expr bind_list(const Term& term, const Env& env, Type expected) {
  Exprs elements;
  for (const TermPtr& element : term.args) {
    if (element->form != Term::Form::Range) {
      elements.push_back(bind_element(*element, env, element_type(expected), false));
      continue;
    }
    const int64_t low = bind_count(*element->args[0], env, INT64_MIN);
    const int64_t high = bind_count(*element->args[1], env, low);
    if (static_cast<Int128>(high) - low + elements.size() >= kLongestRangeList) {
      fail(element->span, fmt::format("other than after `in`, ranges may hold {} values", kLongestRangeList));
    }
    for (int64_t i = 0; i <= high - low; ++i) elements.push_back(env.pool().integer(low + i));
    env.compilation().count_terms(high - low);
  }
  return make_list(elements, term, env);
}

}  // namespace tq
