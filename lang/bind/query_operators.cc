#include "lang/bind/query_operators.h"

#include <fmt/core.h>

#include "lang/bind/names.h"
#include "lang/bind/stages.h"
#include "lang/bind/streams.h"
#include "lang/bind/terms.h"
#include "lang/tribeca/statements.h"
#include "types/conversions.h"

namespace tq {
namespace {

using DeclarationForm = Declaration::Form;

// `lib/top-talkers.tq` is `top_talkers`.
std::string operator_name_of(std::string_view path) {
  std::string name(path.substr(path.rfind('/') + 1));
  if (name.ends_with(".tq")) name.resize(name.size() - 3);
  std::ranges::replace(name, '-', '_');
  return name;
}

std::vector<QueryText> queries_of(QueryOrigin origin, const Env& env) {
  return origin == QueryOrigin::Imported ? env.program->imports : env.compilation().options.library();
}

// An argument, with the caller's names replaced by their values. An enum's member means something only where it is
// used.
TermPtr closed_term(const Term& written, const Env& caller) {
  const auto [term, env] = peel(written, caller.without_record());
  if (term->form == Term::Form::List || term->form == Term::Form::Range) {
    Terms parts;
    for (const TermPtr& part : term->args) parts.push_back(closed_term(*part, env));
    return compound_term(term->form, term->span, term->head, std::move(parts));
  }
  if (term->form == Term::Form::Name && !is_defined(term->head.text, env)) return name_term(term->head);
  const Expr value = bind_term(*term, env);
  if (!value->is_constant()) fail(written.span, "this must be a constant");
  return constant_term(value->constant, written.span);
}

void check_argument_type(const Declaration& param, const Term& value) {
  const Term& usual = *param.value;
  const auto refuse = [&](const std::string& wanted) {
    fail(value.span, fmt::format("{} takes {}", quoted(param.name.text), wanted),
         "its default is " + quoted(usual.span.text()));
  };
  if (usual.form == Term::Form::List && value.form != Term::Form::List) refuse("a list");
  if (usual.form != Term::Form::Literal || usual.literal == Kind::Null) return;
  const Type wanted = type_of(usual.literal);
  const Type given = value.form == Term::Form::Constant ? value.constant.type() : nullptr;
  if (!given || !(common_type(given, wanted) || (given->is_number() && wanted->is_number())))
    refuse("a value of type " + wanted->name);
}

void pass_arguments(const Stage& stage, Program& query, const Env& env) {
  std::vector<std::string> names = query.names_of(DeclarationForm::Param);
  std::ranges::copy(query.names_of(DeclarationForm::Table), std::back_inserter(names));
  const std::string known = names.empty() ? "it has no params" : "its params are " + quoted_list(names, "and");
  for (const Item& item : stage.items) {
    const Name& name = item.name;
    if (name.text.empty()) fail(item.value->span, "a query's arguments are named: `NAME = VALUE`", known);
    if (find_item(stage.items, name.text) != &item) fail(name.span, quoted(name.text) + " is given twice");
    const Declaration* param = query.find(name.text, DeclarationForm::Param);
    if (!param) param = query.find(name.text, DeclarationForm::Table);
    if (!param) fail(name.span, quoted(stage.head.text) + " has no param " + quoted(name.text), known);
    TermPtr value = is_condition_param(*param) ? item.value : closed_term(*item.value, env);
    check_argument_type(*param, *value);
    if (param->form == DeclarationForm::Table) {
      value = literal_term(Kind::String,
                           {beside(*name.span.file, std::string(value->constant.as<Bytes>().text())), value->span});
    }
    query.set_value(*param, std::move(value));
  }
}

const Declaration& chosen_result(const Name& name, const Program& query) {
  const std::string stem = name.text.substr(0, name.text.find('.'));
  std::vector<const Declaration*> results;
  std::vector<std::string> names;
  for (const Declaration* item : query.items) {
    const bool is_out = item->form == DeclarationForm::Out;
    if (query.imported.contains(item) || (!is_out && item->form != DeclarationForm::Pipeline)) continue;
    results.push_back(item);
    names.push_back(is_out ? stem + "." + item->name.text : stem);
  }
  if (results.size() == 1 && name.text == stem) return *results[0];
  if (std::ranges::count(names, name.text) == 1) return *results[std::ranges::find(names, name.text) - names.begin()];
  if (results.empty()) fail(name.span, quoted(stem) + " has no result, so it is no operator");
  fail(name.span, quoted(stem) + (name.text == stem ? " has several results" : " has no such result"),
       std::ranges::count(names, stem) > 1 ? "name each with `out`" : "write " + quoted_list(names));
}

// The caller's scopes stay open around the query, and its columns do not hide the query's own names.
Stream input_for(const Program& query, Stream stream) {
  for (Scope& scope : stream.scopes) ++scope.callers;
  for (NamedValues* values : {&stream.columns, &stream.unprinted}) {
    for (const NamedValue& column : std::exchange(*values, {})) {
      const bool hides =
          query.find(column.name, DeclarationForm::Param) || query.find(column.name, DeclarationForm::Def);
      if (!hides) values->push_back(column);
    }
  }
  return stream;
}

void return_scopes(Stream& stream) {
  NamedValues columns;
  for (Scope& scope : stream.scopes) {
    if (scope.callers == 0) continue;
    // A `select` in the query knows nothing of them, and its rows would not say whose they are.
    for (const NamedValue& column : scope.columns) {
      if (!stream.packet && !find_value(stream.columns, column.name)) add_unique_value(columns, column);
    }
  }
  for (const NamedValue& column : stream.columns) columns.push_back(column);
  stream.columns = std::move(columns);
  while (!stream.written_to && !stream.scopes.empty() && stream.scopes.back().callers == 0)
    stream.close_innermost_scope();
  for (Scope& scope : stream.scopes) scope.callers -= scope.callers > 0;
}

}  // namespace

bool apply_query(QueryOrigin origin, const Stage& stage, Stream& stream, const Env& env) {
  const std::string stem = stage.head.text.substr(0, stage.head.text.find('.'));
  const std::vector<QueryText> queries = queries_of(origin, env);
  const auto text = std::ranges::find(queries, stem, [](const QueryText& each) { return operator_name_of(each.path); });
  if (text == queries.end()) return false;
  if (origin == QueryOrigin::Shipped && !stream.packet) {
    fail(stage.head.span, quoted(stem) + " needs packets, but these records are rows",
         "put it before `select` or `agg`");
  }
  check_can_keep_state(stage.head, stream);
  Program query(env.compilation(), *text, origin == QueryOrigin::Imported);
  index_statements(query);
  pass_arguments(stage, query, env);
  query.caller = env.program;
  query.source = input_for(query, stream);
  const Name member{stage.head.text.substr(stage.head.text.find('.') + 1), stage.head.span};
  const bool is_op = member.text != stage.head.text && query.find(member.text, DeclarationForm::Op);
  const Declaration* result = is_op ? nullptr : &chosen_result(stage.head, query);
  const bool is_scoped = !stream.scopes.empty();
  try {
    stream = result ? bind_declared_stream(*result, {&query}) : *query.source;
    if (!result) apply_stage({Stage::Verb::Named, member}, stream, {&query});
  } catch (const QueryError& error) {
    throw QueryError(fmt::format("{}\nin {} at {}", error.what(), quoted(stage.head.text), place_of(stage.head.span)));
  }
  if (is_scoped && (stream.scopes.empty() || stream.scopes[0].callers == 0)) {
    fail(stage.head.span, quoted(stem) + " cannot run under a `demux` or a `window`", "add `| mux` before it");
  }
  return_scopes(stream);
  return true;
}

std::vector<std::string> query_operator_names(const Env& env) {
  std::vector<std::string> names;
  for (const QueryOrigin origin : {QueryOrigin::Imported, QueryOrigin::Shipped}) {
    for (const QueryText& query : queries_of(origin, env)) names.push_back(operator_name_of(query.path));
  }
  return names;
}

Stream bind_preamble(Program& program) {
  Compilation& compilation = program.compilation;
  const Env env{&program};
  Stream stream = source_stream(env);
  const bool has_rows = !stream.packet;
  const auto apply = [&](const std::string& flag, const std::string& text, size_t most_stages, std::string_view takes) {
    const std::vector<Declaration>& items = compilation.parse_text(flag, text);
    if (items.size() != 1 || items[0].form != DeclarationForm::Pipeline || items[0].pipeline.size() > most_stages) {
      throw UsageError(fmt::format("{} takes {}\nhint: a whole query goes after -e", flag, takes));
    }
    for (const Stage& stage : items[0].pipeline) {
      apply_stage(stage, stream, env);
      if ((stream.packet || has_rows) && !stream.written_to) continue;
      fail(stage.head.span, flag + " takes only operators that give packets", "a whole query goes after -e");
    }
  };
  for (const std::string& operators : compilation.options.before)
    apply("--before", operators, SIZE_MAX, "operators, such as 'defrag | decap'");
  stream.close_all_scopes();
  for (const std::string& condition : compilation.options.conditions)
    apply("-Y", "where " + condition, 1, "one condition");
  return stream;
}

}  // namespace tq
