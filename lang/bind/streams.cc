// Streams by name, tables, and whole pipelines.
#include <fmt/core.h>

#include "lang/bind/names.h"
#include "lang/bind/query_operators.h"
#include "lang/bind/sources.h"
#include "lang/bind/stages.h"
#include "lang/bind/streams.h"
#include "lang/declared/fields.h"
#include "lang/tribeca/statements.h"

namespace tq {

// All that the run reads.
static Stream all_records(const Env& env) {
  Graph& graph = env.compilation().graph();
  const Expr packet = graph.source->outputs[0];
  graph.packet_time = built_in_field("ts", packet, {}, env);
  return {.node = graph.source,
          .packet = packet,
          .ts = graph.packet_time,
          .identity = built_in_field("frame.number", packet, {}, env),
          .timing = {.lag = graph.lateness}};
}

Stream source_stream(const Env& env) {
  return env.program->source ? *env.program->source : main_input(all_records(env), env);
}

Stream table_stream(std::shared_ptr<const LookupTable> table, Span span, const Env& env) {
  Stream stream{.ts = env.pool().null(type_of(Kind::Time)), .is_table = true};
  Exprs outputs;
  for (const LookupTable::Column& column : table->columns) {
    stream.columns.push_back({column.name, outputs.emplace_back(env.pool().column(column.name, column.type))});
  }
  stream.node = env.compilation().add_node({.spec = TableSpec{std::move(table)}, .outputs = outputs}, "table", span);
  return stream;
}

Stream bind_declared_stream(const Declaration& declaration, const Env& env) {
  return env.program->stream_of(declaration, declaration.name, [&] {
    const Env top{env.program};
    if (declaration.form == Declaration::Form::Source) return source_rows(declaration, all_records(top), top);
    if (declaration.form != Declaration::Form::Table) return bind_pipeline(declaration.pipeline, top);
    const Span span = declaration.value->span;
    return table_stream(env.compilation().load_table(env.program->path_of(declaration), span), span, top);
  });
}

std::optional<Stream> find_stream(const Name& name, const Env& env) {
  using Form = Declaration::Form;
  const Term as_term{.form = Term::Form::Name, .span = name.span, .head = name};
  const Term& actual = *peel(as_term, env.without_record()).term;
  const Name& wanted = actual.form == Term::Form::Name ? actual.head : name;
  if (wanted.text == "packets") return source_stream(env);
  for (const Form form : {Form::Stream, Form::Out, Form::Table, Form::Source}) {
    const Declaration* declaration = env.program->find(wanted.text, form);
    if (!declaration) continue;
    // In `out scans = scans | head 5`, only the first is the user's.
    if (env.program->is_binding(*declaration) &&
        (wanted.text == "flows" || std::ranges::count(query_operator_names(env), wanted.text)))
      continue;
    Stream stream = bind_declared_stream(*declaration, env);
    stream.written_to.reset();
    if (form == Form::Out) stream.close_all_scopes();
    return stream;
  }
  return find_statement_stream(wanted, env);
}

Stream bind_input(const Stage& input, const Env& env) {
  if (input.verb == Stage::Verb::Nested) {
    Stream stream = bind_pipeline(input.inputs, env);
    if (stream.written_to) fail(stream.written_to->span, "`write` ends a result, and cannot stand in parentheses");
    return stream;
  }
  if (std::optional<Stream> stream = find_stream(input.head, env)) return *stream;
  for (const QueryOrigin origin : {QueryOrigin::Imported, QueryOrigin::Shipped}) {
    if (Stream stream = source_stream(env); apply_query(origin, input, stream, env)) return stream;
  }
  std::vector<std::string> names = {"packets"};
  for (const auto form :
       {Declaration::Form::Stream, Declaration::Form::Out, Declaration::Form::Table, Declaration::Form::Source}) {
    std::ranges::copy(env.program->names_of(form), std::back_inserter(names));
  }
  fail(input.head.span, "no stream or table " + quoted(input.head.text),
       suggest(input.head.text, names, "define it: " + quoted("stream " + input.head.text + " = ...")));
}

Stream bind_pipeline(const Pipeline& pipeline, const Env& env) {
  const Stage& first = pipeline[0];
  const Descent descent(env.compilation(), first.head.span);
  std::optional<Stream> stream;
  if (first.verb == Stage::Verb::Nested) {
    stream = bind_input(first, env);
  } else if (first.verb == Stage::Verb::Union) {
    std::vector<Stream> inputs;
    for (const Stage& input : first.inputs) inputs.push_back(bind_input(input, env));
    stream = mux_streams(first.head, std::move(inputs), env);
  } else if (first.verb == Stage::Verb::Named && first.items.empty()) {
    stream = find_stream(first.head, env);
  }
  const size_t consumed = stream ? 1 : 0;
  if (!stream) stream = source_stream(env);
  for (size_t i = consumed; i < pipeline.size(); ++i) apply_stage(pipeline[i], *stream, env);
  return *stream;
}

}  // namespace tq
