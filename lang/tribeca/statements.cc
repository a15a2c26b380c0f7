// Tribeca's statements. Each is turned into the stages that a pipeline would have, and bound as they are.
#include <fmt/core.h>

#include "lang/bind/stages.h"
#include "lang/bind/streams.h"
#include "lang/tribeca/forms.h"
#include "lang/tribeca/paths.h"
#include "lang/tribeca/statements.h"

namespace tq {

struct Statements {
  std::map<std::string, const Declaration*> writers;  // of each stream
  std::map<std::string, const Declaration*> results;
  std::set<std::string> pipes;
  std::set<std::string> read;
  std::string source = "s1";
};

namespace {

using StageVerb = Stage::Verb;

void declare_source(const Declaration& statement, Program& program) {
  expect(fits(statement.words, {"N", "is", "L"}), statement);
  const std::vector<Word>& where = unwrap(statement.words[2]).items;
  const bool is_live = fits(where, {"interface", "N"});
  expect(is_live || ((fits(where, {"N", "N"}) || fits(where, {"N", "N", "N"})) &&
                     (where[0].name.text == "file" || where[0].name.text == "tape")),
         statement);
  Compilation& compilation = program.compilation;
  Input& input = compilation.graph().outline.input;
  std::string& place = is_live ? input.interface : input.path;
  if ((!input.path.empty() || !input.interface.empty()) && place != where[1].name.text) {
    fail(where[1].name.span, "a run has one source, and another is already declared");
  }
  place = where[1].name.text;
  program.statements->source = statement.words[0].name.text;
  if (where.size() < 3 || !compilation.options.record_type.empty()) return;
  const Name& type = where[2].name;
  if (!program.find_type(type.text)) {
    fail(type.span, "no record type " + quoted(type.text), "declare it, or use `AtmTrace`; a capture needs no type");
  }
  compilation.read_records_of(type.text);
}

void note_reads(const Word& word, const Name* target, Statements& statements) {
  if (&word.name != target && !word.is_quoted) statements.read.insert(stream_part(word.name).text);
  for (const Word& item : word.items) note_reads(item, target, statements);
}

void note_reads(const Pipeline& pipeline, Statements& statements) {
  for (const Stage& stage : pipeline) {
    if (stage.verb == StageVerb::Named) statements.read.insert(stage.head.text);
    note_reads(stage.inputs, statements);
  }
}

Stream read_stream(const Name& name, const Env& env) {
  if (name.text == env.program->statements->source) return source_stream(env);
  if (std::optional<Stream> stream = find_stream(name, env)) return *stream;
  const Statements& statements = *env.program->statements;
  std::vector<std::string> names = {statements.source};
  for (const auto& [written, writer] : statements.writers) names.push_back(written);
  fail(name.span,
       statements.pipes.contains(name.text) ? "no statement writes " + quoted(name.text)
                                            : "no stream " + quoted(name.text),
       "the streams are " + quoted_list(names, "and"));
}

void for_each_path(const Word& word, const std::function<void(const Name&)>& visitor) {
  const std::string& text = word.name.text;
  if (!word.is_list && !word.is_quoted && std::isalpha(static_cast<unsigned char>(text[0])) &&
      text.find(':') == text.npos) {
    visitor(word.name);
  }
  for (const Word& item : word.items) for_each_path(item, visitor);
}

// The one stream that the paths of `list` name.
Stream stream_of(const Word& list, const Declaration& statement, const Env& env) {
  const Word* first = first_word(list);
  expect(first, statement);
  const Name name = stream_part(first->name);
  for_each_path(list, [&](const Name& path) {
    if (path.text.find('.') != std::string::npos && stream_part(path).text != name.text) {
      fail(stream_part(path).span, "this statement reads " + quoted(name.text) + ", and can read no other stream",
           "to combine streams, use `window_filter` or `stream_mux`");
    }
  });
  if (name.text == first->name.text)
    fail(name.span, "expected a path here", "a path starts with its stream: " + quoted("s1." + name.text));
  return read_stream(name, env);
}

// A window's size and its clauses; the first input of the stage is left out.
Stage window_stage(const Declaration& statement, Stream& base, const Env& env) {
  const WindowWords window = window_words(statement);
  const std::vector<Word>& words = window.definition->items;
  const Span span = window.definition->name.span;
  Stage stage{StageVerb::Window, statement.name};
  const bool by_rows = fits(words, {"N", "N"}) && words[0].name.text == stream_part(words[0].name).text + ".count";
  if (by_rows || (fits(words, {"N", "N"}) && words[0].name.text.ends_with(".ts.interval"))) {
    stage.items = {{{}, lower_literal(words[1], by_rows ? nullptr : type_of(Kind::Duration), env)}};
    if (by_rows) stage.clauses.push_back({{"rows", span}});
    if (window.is_moving) stage.clauses.push_back({{"moving", span}});
  } else if (window.is_moving) {
    fail(span, "a moving window goes by time or by count", "write `{s1.ts.interval 0.005}` or `{s1.count 100}`");
  } else {
    stage.clauses = {{{"until", span}, lower_condition(*window.definition, {env, base})}};
  }
  return stage;
}

Stream bind_window(const Declaration& statement, const Env& env) {
  const WindowWords window = window_words(statement);
  if (window.is_file()) {
    const Name& path = window.definition->items[1].name;
    std::string chosen = beside(*path.span.file, path.text);
    for (const auto& [param, value] : env.compilation().options.params) {
      if (param == statement.words[0].name.text) chosen = value;
    }
    return table_stream(env.compilation().load_table(chosen, path.span), path.span, env);
  }
  Stream stream = read_stream(window.base->name, env);
  apply_stage(window_stage(statement, stream, env), stream, env);
  return stream;
}

Stream bind_window_filter(const Declaration& statement, const Env& env) {
  const Statements& statements = *env.program->statements;
  const Declaration* window = nullptr;
  std::optional<Name> first_name;
  for (const size_t i : {0, 1}) {
    for_each_path(statement.words[i], [&](const Name& path) {
      const auto writer = statements.writers.find(stream_part(path).text);
      if (writer != statements.writers.end() && writer->second->name.text == "stream_window") {
        window = writer->second;
      } else if (!first_name && path.text.find('.') != std::string::npos) {
        first_name = stream_part(path);
      }
    });
  }
  if (!window || !first_name) {
    fail(statement.name.span, "a `window_filter` reads a stream and a window",
         "declare the window with `stream_window`");
  }
  const WindowWords words = window_words(*window);
  const std::string& name = window->words[0].name.text;
  Stream stream = read_stream(*first_name, env);
  Stream second = read_stream(words.is_file() ? window->words[0].name : words.base->name, env);
  Stage join{StageVerb::Join, statement.name};
  if (!words.is_file()) {
    const Stage extent = window_stage(*window, second, env);
    if (extent.items.empty())
      fail(words.definition->name.span, "the window of a `window_filter` goes by time or by count");
    join.clauses = extent.clauses;
    join.clauses.push_back({{"last", statement.name.span}, extent.items[0].value});
  }
  const PathScope scope{env, stream, name, &second};
  join.clauses.push_back({{"on", statement.name.span}, lower_condition(statement.words[0], scope)});
  const Stage select{StageVerb::Select, statement.name, lower_items(statement.words[1], scope)};
  join_streams(join, stream, second, name, env);
  if (!select.items.empty()) apply_stage(select, stream, env);
  return stream;
}

Stream bind_mux(const Declaration& statement, const Env& env) {
  const std::vector<Word>& words = statement.words;
  if (words[0].is_list && unwrap(words[0]).items.size() != 1) {
    std::vector<Stream> inputs;
    for (const Word& input : unwrap(words[0]).items) inputs.push_back(read_stream(input.name, env));
    expect(!inputs.empty(), statement);
    return mux_streams(statement.name, std::move(inputs), env);
  }
  expect(first_word(words[0]), statement);
  Stream stream = read_stream(first_word(words[0])->name, env);
  Stage mux{StageVerb::Mux, statement.name};
  if (words.size() == 3) {
    for (const Item& key : lower_items(words[2], {env, stream})) mux.items.push_back({key.value->head});
  }
  apply_stage(mux, stream, env);
  return stream;
}

Stream bind_writer(const Declaration& statement, const Env& env) {
  const Name& verb = statement.name;
  if (verb.text == "stream_window") return bind_window(statement, env);
  if (verb.text == "window_filter") return bind_window_filter(statement, env);
  if (verb.text == "stream_mux") return bind_mux(statement, env);
  const Word& list = statement.words[0];
  Stream stream = stream_of(list, statement, env);
  const PathScope scope{env, stream};
  const Name& first = first_word(list)->name;
  if (verb.text == "stream_qual") {
    apply_stage({StageVerb::Where, verb, {{{}, lower_condition(list, scope)}}}, stream, env);
  } else if (verb.text == "stream_proj" && first.text.ends_with(".assemble_ip")) {
    if (unwrap(list).items.size() > 1)
      fail(first.span, "`assemble_ip` stands alone", "project its packets in the next statement");
    apply_stage({StageVerb::Named, {"reassemble", first.span}}, stream, env);
    const TermPtr is_ip =
        binary_term(name_term({"ip", first.span}), {"or", first.span}, name_term({"ipv6", first.span}));
    apply_stage({StageVerb::Where, verb, {{{}, is_ip}}}, stream, env);
  } else {
    const StageVerb kind = verb.text == "stream_proj"  ? StageVerb::Select
                           : verb.text == "stream_agg" ? StageVerb::Agg
                                                       : StageVerb::Demux;
    apply_stage({kind, verb, lower_items(list, scope)}, stream, env);
  }
  return stream;
}

Stream bind_once(const Declaration& statement, const Env& env) {
  return env.program->stream_of(statement, *target_of(statement),
                                [&] { return bind_writer(statement, {env.program}); });
}

}  // namespace

void index_statements(Program& program) {
  Statements& statements = *(program.statements = std::make_shared<Statements>());
  for (const Declaration* item : program.items) {
    note_reads(item->pipeline, statements);
    if (item->form != Declaration::Form::Statement) continue;
    const std::vector<Word>& words = item->words;
    if (const Name* target = target_of(*item)) {
      for (const Word& word : words) note_reads(word, target, statements);
      const auto [earlier, added] = statements.writers.emplace(target->text, item);
      if (!added || program.find(target->text, Declaration::Form::Stream) ||
          program.find(target->text, Declaration::Form::Out)) {
        fail(target->span, quoted(target->text) + " is written twice",
             "to merge two streams, name them apart and write `stream_mux {p1 p2} p3`");
      }
      if (item->name.text == "stream_window" && window_words(*item).is_file())
        program.compilation.note_param_use(target->text);
    } else if (item->name.text == "source_stream") {
      declare_source(*item, program);
    } else if (item->name.text == "result_stream") {
      expect(fits(words, {"N", "is", "L"}) &&
                 (fits(unwrap(words[2]).items, {"file", "N"}) || fits(unwrap(words[2]).items, {"stdout"})),
             *item);
      statements.results[words[0].name.text] = item;
    } else {
      expect(!words.empty() && std::ranges::none_of(words, &Word::is_list), *item);
      for (const Word& word : words) statements.pipes.insert(word.name.text);
    }
  }
}

std::optional<Stream> find_statement_stream(const Name& name, const Env& env) {
  const Statements& statements = *env.program->statements;
  const auto writer = statements.writers.find(name.text);
  if (writer != statements.writers.end()) return bind_once(*writer->second, env);
  return name.text == statements.source && name.text != "s1" ? std::optional(source_stream(env)) : std::nullopt;
}

void bind_statement(const Declaration& statement, const Env& env) {
  const Statements& statements = *env.program->statements;
  if (statement.name.text == "result_stream") {
    const Name& name = statement.words[0].name;
    const std::vector<Word>& where = unwrap(statement.words[2]).items;
    std::optional<Stream> stream = find_stream(name, env);
    if (!stream) fail(name.span, "no statement writes " + quoted(name.text));
    if (where.size() == 2) stream->written_to = where[1].name;
    return add_result(name.text, *stream, name.span, env);
  }
  const Name* target = target_of(statement);
  if (!target) return;
  if (target->text == statements.source)
    fail(target->span, quoted(target->text) + " is the source, and cannot be written");
  const Stream stream = bind_once(statement, env);
  if (statements.read.contains(target->text) || statements.results.contains(target->text)) return;
  if (statements.pipes.contains(target->text) || statement.name.text == "stream_window") {
    env.compilation().warn(target->span, "nothing reads " + quoted(target->text),
                           "to print it, declare it with `result_stream`");
  } else {
    add_result(target->text, stream, target->span, env);
  }
}

}  // namespace tq
