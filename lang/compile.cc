#include "lang/compile.h"

#include <fmt/core.h>

#include "lang/bind/packet_views.h"
#include "lang/bind/query_operators.h"
#include "lang/bind/sources.h"
#include "lang/bind/streams.h"
#include "lang/bind/terms.h"
#include "lang/bind/trackers.h"
#include "lang/declared/fields.h"
#include "lang/tribeca/statements.h"
#include "types/text.h"

namespace tq {
namespace {

using ItemForm = Declaration::Form;

void check_params_are_known(const Compilation& compilation, const std::deque<Program>& programs) {
  std::vector<std::string> names;
  for (const Program& program : programs) {
    for (const ItemForm form : {ItemForm::Param, ItemForm::Table, ItemForm::Source}) {
      std::ranges::copy(program.names_of(form), std::back_inserter(names));
    }
  }
  for (const auto& [name, value] : compilation.options.params) {
    if (compilation.is_param_used(name)) continue;
    throw UsageError(fmt::format("-P {}={}: no param or table {}\nhint: {}", name, value, quoted(name),
                                 names.empty() ? "the query has none" : "there is " + quoted_list(names, "and")));
  }
}

void choose_record_format(Compilation& compilation, std::deque<Program>& programs) {
  const std::string& name = compilation.record_type();
  if (name.empty()) return;
  const auto declares = [&](const Program& program) { return program.find(name, ItemForm::Type); };
  const auto owner = std::ranges::find_if(programs, declares);
  Program& program = owner == programs.end() ? programs[0] : *owner;
  const DeclaredType type = program.find_type(name);
  if (!type || (type.protocol && !find_item(type.declaration->clauses, "record"))) {
    std::vector<std::string> names = program.names_of(ItemForm::Type);
    names.emplace_back("AtmTrace");
    throw UsageError(
        fmt::format("--type {}: no such record type\nhint: {}", name,
                    suggest(name, names, "declare it in the query: `type " + name + " record 64 { ... }`")));
  }
  compilation.graph().outline.input.records = bind_record_format(type, {&program});
}

// -Y and --before mean the same for every query, so they see no query's names, unless one declares the input's records.
void apply_preamble(Compilation& compilation, std::deque<Program>& programs) {
  if (compilation.options.before.empty() && compilation.options.conditions.empty()) return;
  const auto declares = [&](const Program& program) { return program.find(compilation.record_type(), ItemForm::Type); };
  const auto owner = std::ranges::find_if(programs, declares);
  Program blank(compilation, {});
  index_statements(blank);
  const Stream packets = bind_preamble(owner == programs.end() ? blank : *owner);
  for (Program& program : programs) program.source = packets;
}

void check_param(const Declaration& param, const Env& env) {
  // A bare name is an enum's member, and means something only where it is compared.
  const auto has_name = [](const Term& term) {
    const auto is_name = [](const TermPtr& arg) {
      return arg->form == Term::Form::Name || arg->form == Term::Form::Range;
    };
    return term.form == Term::Form::Name || std::ranges::any_of(term.args, is_name);
  };
  if (!has_name(*param.value) && !is_condition_param(param)) bind_term(*param.value, env);
}

void check_table(const Declaration& table, const Env& env) {
  const LookupTable& rows = *bind_declared_stream(table, env).node->as<TableSpec>()->table;
  for (const LookupTable::Column& column : rows.columns) {
    if (column.date_ambiguity.empty()) continue;
    env.compilation().warn(table.value->span,
                           fmt::format("the column {} is text, since {}", quoted(column.name), column.date_ambiguity),
                           "to have times, write its dates as `2023-04-03`");
  }
  if (std::ssize(rows.columns[0].cells) != 0) return;
  env.compilation().warn(table.value->span, quoted(env.program->path_of(table)) + " has no rows",
                         "nothing is in this table, and nothing joins with it");
}

void bind_item(const Declaration& item, const Env& env) {
  Program& program = *env.program;
  const bool is_imported = program.imported.contains(&item);
  switch (item.form) {
    case ItemForm::Pipeline:
    case ItemForm::Out:
      if (is_imported) return;
      return add_result(item.form == ItemForm::Out ? item.name.text : program.name, bind_declared_stream(item, env),
                        item.name.span, env);
    case ItemForm::Stream:
      if (const auto path = is_imported ? std::nullopt : bind_declared_stream(item, env).written_to) {
        fail(path->span, "a `stream` is no result, so it cannot be written", "make it an `out`");
      }
      return;
    case ItemForm::Table:
      if (!is_imported) check_table(item, env);
      return;
    case ItemForm::Param: return check_param(item, env);
    case ItemForm::Type: return check_type(item, env);
    case ItemForm::Enum: find_enum(item.name.text, env); return;
    case ItemForm::Decode:
      if (!program.find_type(item.name.text)) {
        fail(item.name.span, "no protocol " + quoted(item.name.text), "`tq fields` lists the protocols");
      }
      find_packet_field(item.name.text, env.compilation().source_packet(), item.name.span, env);
      return;
    case ItemForm::Statement:
      if (!is_imported) bind_statement(item, env);
      return;
    default: return;
  }
}

Preferences preferences_of(Program& program) {
  Preferences preferences;
  for (const Declaration* item : program.items) {
    if (item->form != ItemForm::Prefer || program.imported.contains(item)) continue;
    const std::string& name = item->name.text;
    std::string* text = name == "format"   ? &preferences.format
                        : name == "time"   ? &preferences.time
                        : name == "rotate" ? &preferences.rotate
                                           : nullptr;
    if (!text) fail(item->name.span, "no preference " + quoted(name), "there is `format`, `time` and `rotate`");
    const Expr value = bind_term(*item->value, {&program});
    if (!value->is_constant() || value->type->kind != (name == "rotate" ? Kind::Duration : Kind::String))
      fail(item->value->span, "this is no value of --" + name,
           R"(write `prefer format = "json"`, or `prefer rotate = 1h`)");
    *text = to_text(value->constant) + (name == "rotate" ? "s" : "");
  }
  return preferences;
}

// A result's name is also its file's, so a repeated one is qualified by its query, or numbered.
void make_names_unique(std::vector<Result>& results, const std::vector<std::string>& queries) {
  std::map<std::string, std::set<std::string>> users;
  for (size_t i = 0; i < results.size(); ++i) users[results[i].name].insert(queries[i]);
  std::map<std::string, size_t> taken;
  for (size_t i = 0; i < results.size(); ++i) {
    std::string& name = results[i].name;
    if (users[name].size() > 1 && name != queries[i]) name = fmt::format("{}.{}", queries[i], name);
    while (const size_t earlier = taken[name]++) name += fmt::format("_{}", earlier + 1);
  }
}

void keep_only(const std::vector<std::string>& wanted, Graph& graph) {
  std::vector<Result> kept;
  std::vector<std::string> names;
  for (const auto& node : graph.nodes) {
    auto* spec = node->as<ResultSpec>();
    if (!spec) continue;
    Result& result = graph.outline.results[spec->index];
    if (std::ranges::count(wanted, names.emplace_back(result.name))) {
      spec->index = kept.size();
      kept.push_back(std::move(result));
    } else {
      node->spec = ComputeSpec{};  // which nothing reads
    }
  }
  for (const std::string& name : wanted) {
    if (std::ranges::count(names, name)) continue;
    throw UsageError(fmt::format("--only {}: no such result\nhint: there is {}", name, quoted_list(names, "and")));
  }
  graph.outline.results = std::move(kept);
}

}  // namespace

std::shared_ptr<Graph> compile(const std::vector<QueryText>& queries, const CompileOptions& options) {
  Compilation compilation(options);
  Graph& graph = compilation.graph();
  std::deque<Program> programs;
  for (const QueryText& query : queries) programs.emplace_back(compilation, query);
  if (programs.empty()) programs.emplace_back(compilation, QueryText{"packets", "<packets>", "packets"});
  for (Program& program : programs) index_statements(program);
  check_params_are_known(compilation, programs);
  choose_record_format(compilation, programs);
  find_row_inputs(compilation, programs);

  apply_preamble(compilation, programs);

  std::vector<std::string> query_of_result;
  std::vector<Preferences> preferences;
  for (Program& program : programs) {
    source_stream({&program});
    try {
      for (const Declaration* item : program.items) bind_item(*item, {&program});
    } catch (const QueryError& error) {
      throw QueryError(error.what() + notes_on_columns(error.what(), compilation));
    }
    query_of_result.resize(graph.outline.results.size(), program.name);
    preferences.resize(graph.outline.results.size(), preferences_of(program));
  }
  if (graph.outline.results.empty()) {
    if (!graph.outline.input.records) {
      throw UsageError(fmt::format("{}: the query has no result\nhint: add a pipeline, or `out NAME = PIPELINE`",
                                   queries.back().path));
    }
    // A file that only declares the type shows the records.
    const auto declares = [&](const Program& program) { return program.find_type(compilation.record_type()); };
    const Env env{&*std::ranges::find_if(programs, [&](const Program& program) { return !!declares(program); })};
    add_result(env.program->name, source_stream(env), declares(*env.program).declaration->name.span, env);
    query_of_result.push_back(env.program->name);
  }
  make_names_unique(graph.outline.results, query_of_result);
  for (size_t i = 0; i < preferences.size(); ++i) options.on_result(graph.outline.results[i].name, preferences[i]);
  if (!options.only.empty()) keep_only(options.only, graph);
  const auto is_text = [](const Result& result) { return result.view.kind == View::Kind::Text; };
  if ((options.shows_fields || options.shows_bytes) && std::ranges::none_of(graph.outline.results, is_text)) {
    throw UsageError(
        "-V and -x print packets, and no printed result is packets\n"
        "hint: `select` and `agg` make rows; for fields as columns, write `select tcp.*`");
  }
  graph.tidy();
  add_field_trackers(graph);
  std::vector<Env> envs;
  for (Program& program : programs) envs.push_back({&program});
  add_declared_probes(graph, envs);
  finish_row_inputs(compilation);
  return compilation.shared_graph();
}

const Outline& outline_of(const Graph& graph) { return graph.outline; }

std::vector<FieldHelp> describe_fields(std::string_view prefix) {
  const CompileOptions options;
  Compilation compilation(options);
  Program program(compilation, {});
  const Env env{.program = &program, .built_in = true};
  std::vector<FieldHelp> fields;
  const auto add = [&](const std::string& name, Span declared) {
    if (!name.starts_with(prefix)) return;
    const Expr short_field = find_connection_field(name, compilation.source_packet(), env);
    const Expr value = short_field ? short_field : built_in_field(name, compilation.source_packet(), declared, env);
    fields.push_back({name, value->type->name, comment_after(declared)});
  };
  std::vector<const Protocol*> protocols = all_protocols();
  for (const char* first : {"_connection", "_short"}) {
    std::stable_partition(protocols.begin(), protocols.end(),
                          [first](const Protocol* protocol) { return protocol->name == first; });
  }
  for (const Protocol* protocol : protocols) {
    const std::string name(protocol->name);
    const DeclaredType type = program.find_type(name, true);
    const bool is_short = name == "_short" || name == "_connection";
    if (!type || (name.starts_with('_') && !is_short)) continue;
    compilation.read_records_of(name);
    if (!is_short) add(name, type.declaration->name.span);
    for (const Member& member : type.declaration->members) {
      const Member* first = &*std::ranges::find(type.declaration->members, member.name.text,
                                                [](const Member& each) { return each.name.text; });
      if (!member.name.text.starts_with('_') && first == &member)
        add(is_short ? member.name.text : name + "." + member.name.text, member.name.span);
    }
  }
  return fields;
}

}  // namespace tq
