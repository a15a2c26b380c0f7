// The operators that need no file of their own, and the choice among them all.
#include <fmt/core.h>

#include "lang/bind/editing.h"
#include "lang/bind/names.h"
#include "lang/bind/packet_views.h"
#include "lang/bind/query_operators.h"
#include "lang/bind/stages.h"
#include "lang/bind/streams.h"
#include "lang/bind/terms.h"
#include "lang/bind/trackers.h"
#include "lang/declared/fields.h"
#include "lang/limits.h"
#include "lang/syntax/token.h"

namespace tq {
namespace {

using Verb = Stage::Verb;

void add_filter(Expr condition, const Name& verb, Stream& stream, const Env& env) {
  append_node({.spec = FilterSpec{}, .inputs = {{.node = stream.node, .args = {condition}}}}, verb, stream, env);
}

void apply_select(const Stage& stage, Stream& stream, const Env& env) {
  stream.columns = bind_items(with_wildcards_expanded(stage.items, env), env.reading(stream));
  stream.unprinted.clear();
  stream.implied.clear();
  stream.joined.clear();
  stream.packet = nullptr;
}

void apply_set(const Stage& stage, Stream& stream, const Env& env) {
  for (const NamedValue& value : bind_items(stage.items, env.reading(stream))) assign_value(stream.columns, value);
}

void apply_mux(const Stage& stage, Stream& stream, const Env& env) {
  std::vector<Scope>& scopes = stream.scopes;
  const auto can_close = [&] { return stage.items.empty() && !scopes.empty() && !scopes.back().callers; };
  if (can_close() && scopes.back().window) return stream.close_innermost_scope();
  while (can_close() && scopes.back().key) stream.close_innermost_scope();
  for (const Item& item : stage.items) {
    const std::string wanted = default_name(*name_term(item.name), env);
    std::vector<std::string> keys;
    size_t found = scopes.size();
    for (size_t i = 0; i < scopes.size(); ++i) {
      if (scopes[i].key && keys.emplace_back(scopes[i].columns[0].name) == wanted) found = i;
    }
    if (found == scopes.size()) {
      fail(item.name.span, quoted(item.name.text) + " is no key of an open `demux`",
           keys.empty() ? "to merge streams, start a pipeline with `mux(A, B)`"
                        : "the keys are " + quoted_list(keys, "and"));
    }
    stream.close_scope(found);
  }
}

// Each record's number in its substream, split further by `more_keys`, counting from 1.
Expr number_records(const Stage& stage, const Exprs& more_keys, int64_t stop_after, Stream& stream, const Env& env) {
  check_can_keep_state(stage.head, stream);
  Port port = stream.scoped_port();
  port.keys.insert(port.keys.end(), more_keys.begin(), more_keys.end());
  const bool is_whole_stream = port.keys.empty() && !port.window;
  const AggregateCall count = make_aggregate("count", {}, {.span = stage.head.span}, env);
  append_node({.spec = RunningSpec{is_whole_stream ? stop_after : -1}, .inputs = {port}, .aggregates = {count}},
              stage.head, stream, env);
  return count.output;
}

Expr apply_operator(const std::string& symbol, Expr left, int64_t right, const Stage& stage, const Env& env) {
  return call_function(symbol, {left, env.pool().integer(right)}, {.span = stage.head.span}, env);
}

Exprs bind_values(const Items& items, Stream& stream, const Env& env) {
  Exprs values;
  for (const Item& item : items) {
    if (!item.name.text.empty()) fail(item.name.span, "this takes values, and names none", "to compare, write `==`");
    values.push_back(bind_term(*item.value, env.reading(stream)));
  }
  return values;
}

void apply_head(const Stage& stage, Stream& stream, const Env& env) {
  check_many_rows(stage.head, stream);
  const int64_t count = bind_count(*stage.items[0].value, env, 0);
  const Expr number = number_records(stage, {}, count, stream, env);
  add_filter(apply_operator("<=", number, count, stage, env), stage.head, stream, env);
}

void apply_distinct(const Stage& stage, Stream& stream, const Env& env) {
  const Expr number = number_records(stage, bind_values(stage.items, stream, env), -1, stream, env);
  add_filter(apply_operator("==", number, 1, stage, env), stage.head, stream, env);
}

void apply_sample(const Stage& stage, Stream& stream, const Env& env) {
  if (bind_count(*stage.items[0].value, env) != 1) {
    fail(stage.items[0].value->span, "a sample is one in N", "write `sample 1/100`");
  }
  const int64_t period = bind_count(*stage.items[1].value, env);
  Expr number = stage.keys.empty() ? number_records(stage, {}, -1, stream, env) : nullptr;
  for (const Expr key : bind_values(stage.keys, stream, env)) {
    // Null is a key like any other.
    const Term place{.span = stage.head.span, .head = stage.head};
    const Expr hash = env.pool().coalesce(call_function("hash", {key}, place, env), env.pool().integer(1));
    number = number ? call_function("bit_xor", {call_function("hash", {number}, place, env), hash}, place, env) : hash;
  }
  add_filter(apply_operator("==", apply_operator("%", number, period, stage, env), 0, stage, env), stage.head, stream,
             env);
}

void apply_unnest(const Stage& stage, Stream& stream, const Env& env) {
  const auto [name, list] = bind_items(stage.items, env.reading(stream))[0];
  if (list->type->kind != Kind::List) {
    fail(stage.items[0].value->span, "`unnest` takes a list, but this is of type " + list->type->name, "use `set`");
  }
  const Expr element = env.pool().column(name, list->type->element);
  env.program->set_record_type(element, env.program->record_type_of(list));
  append_node({.spec = UnnestSpec{}, .inputs = {{.node = stream.node, .args = {list}}}, .outputs = {element}},
              stage.head, stream, env);
  assign_value(stream.columns, {name, element});
  stream.one_row_in.reset();
}

void apply_rewriter(const RewriterKind& kind, const Stage& stage, Stream& stream, const Env& env) {
  if (!stage.items.empty()) fail(stage.items[0].value->span, quoted(kind.name) + " takes no arguments");
  if (!stream.packet) {
    fail(stage.head.span, quoted(kind.name) + " needs packets, but these records are rows",
         "put it before `select` or `agg`");
  }
  if (kind.keeps_state) check_can_keep_state(stage.head, stream);
  const Exprs args = kind.name == "decap" ? decap_args(stream.packet, env) : Exprs{stream.packet};
  const Expr packet = env.pool().column("packet", type_of(Kind::Packet));
  append_node({.spec = RewriteSpec{&kind}, .inputs = {{.node = stream.node, .args = args}}, .outputs = {packet}},
              stage.head, stream, env);
  stream.packet = packet;
}

// It changes only how the rows are shown, and not even that if the user chose the step.
bool apply_fit(const Stage& stage, Stream& stream, const Env& env) {
  if (stage.head.text != "fit") return false;
  if (stage.items.size() != 1) fail(stage.head.span, "`fit` takes the windows' size", "write `fit(1s)`");
  const Term& step = *stage.items[0].value;
  const Declaration* param = env.program->find(step.head.text, Declaration::Form::Param);
  const bool is_chosen = step.form == Term::Form::Name && param && env.program->value_of(*param) != param->value;
  stream.fitted = {is_chosen ? 0 : bind_duration(step, env, 0), stream.node};
  return true;
}

[[noreturn]] void fail_unknown_operator(const Stage& stage, Stream& stream, const Env& env) {
  const std::string& name = stage.head.text;
  if (find_stream(stage.head, env)) {
    fail(stage.head.span, quoted(name) + " is a stream, which can only start a pipeline",
         "to combine streams, use `join` or `mux(A, B)`");
  }
  std::vector<std::string> names = operator_names();
  for (const auto form : {Declaration::Form::Op, Declaration::Form::Stream, Declaration::Form::Out}) {
    std::ranges::copy(env.program->names_of(form), std::back_inserter(names));
  }
  // These came after a release, so a stream may have their names.
  names.insert(names.end(), {"messages", "message_heads", "stream_data", "tag_fragments", "transfers", "zeek_conns",
                             "anonymize", "truncate", "shift", "dedup", "flows", "sampled_packets"});
  std::ranges::copy(query_operator_names(env), std::back_inserter(names));
  std::string hint = operator_hint(name);
  if (hint.empty() && !find_aggregates(name).empty()) hint = "aggregates go after `agg`";
  if (const Expr value = find_in_record(name, stage.head.span, env.reading(stream)); value && hint.empty()) {
    hint = "write " + quoted((value->type->kind == Kind::Bool ? "where " : "select ") + name);
  }
  fail(stage.head.span, "no operator or stream " + quoted(name), hint.empty() ? suggest(name, names) : hint);
}

void apply_named(const Stage& stage, Stream& stream, const Env& env) {
  if (const Declaration* definition = env.program->find(stage.head.text, Declaration::Form::Op)) {
    Terms args;
    for (const Item& item : stage.items) {
      if (!item.name.text.empty())
        fail(item.name.span, "an `op` takes its arguments in order, with no names", "to compare, write `==`");
      args.push_back(item.value);
    }
    const Macro macro = enter_macro(*definition, std::move(args), stage.head.span, env);
    for (const Stage& inner : definition->pipeline) apply_stage(inner, stream, {env.program, &macro});
  } else if (const RewriterKind* kind = stage.head.text.starts_with('_') ? nullptr : find_rewriter(stage.head.text)) {
    apply_rewriter(*kind, stage, stream, env);
  } else if (const TrackerKind* tracker = stage.head.text.starts_with('_') ? nullptr : find_tracker(stage.head.text)) {
    // Those that give records are newer than imports, and take over no file's name.
    if (tracker->gives != TrackerKind::Gives::Records || !apply_query(QueryOrigin::Imported, stage, stream, env))
      apply_tracker(*tracker, stage, stream, env);
  } else if (!apply_query(QueryOrigin::Imported, stage, stream, env) &&
             (find_stream(stage.head, env) || !(apply_edit(stage, stream, env) || apply_fit(stage, stream, env) ||
                                                apply_query(QueryOrigin::Shipped, stage, stream, env)))) {
    fail_unknown_operator(stage, stream, env);
  }
}

void apply_write(const Stage& stage, Stream& stream, const Env& env) {
  const Term& term = *stage.items[0].value;
  const Value path = bind_constant(term, env);
  if (path.type()->kind != Kind::String || path.as<Bytes>().empty()) {
    fail(term.span, "`write` takes a path", R"(write `write "out.csv"`)");
  }
  stream.written_to = Name{std::string(path.as<Bytes>().text()), term.span};
}

}  // namespace

Node* append_node(Node node, const Name& verb, Stream& stream, const Env& env) {
  if (++stream.length > kLongestChain) {
    fail(verb.span, fmt::format("a record would pass through more than {} operators", kLongestChain));
  }
  stream.is_table &= node.is<FilterSpec>() || node.is<UnnestSpec>();
  return stream.node = env.compilation().add_node(std::move(node), verb.text, verb.span);
}

NamedValues bind_items(const Items& items, const Env& env) {
  NamedValues values;
  Env with_siblings = env;
  with_siblings.siblings = &values;
  std::unordered_map<std::string_view, const Item*> first_named;
  for (const Item& item : items) first_named.emplace(item.name.text, &item);
  for (const Item& item : items) {
    const bool is_named = !item.name.text.empty();
    const Expr value = bind_term(*item.value, with_siblings);
    if (item.name.text == "ts" && value != env.stream->ts) {
      fail(item.name.span, "`ts` cannot be assigned", "it is the sort field; choose another name, such as `time`");
    }
    if (is_named && first_named.at(item.name.text) != &item) {
      fail(item.name.span, "the column " + quoted(item.name.text) + " is named twice");
    }
    std::string name = is_named ? item.name.text : default_name(*item.value, env);
    if (!is_named && first_named.contains(name)) name += "_2";
    add_unique_value(values, {name, value});
  }
  return values;
}

void open_demux(const Items& keys, Stream& stream, const Env& env) {
  size_t index = 0;
  for (const NamedValue& key : bind_items(keys, env.reading(stream))) {
    if (find_value(stream.columns, key.name)) assign_value(stream.columns, key);
    stream.scopes.push_back({.columns = {key}, .key = key.value, .span = keys[index++].value->span});
  }
}

void check_can_keep_state(const Name& verb, const Stream& stream) {
  if (std::ranges::any_of(stream.scopes, &Scope::awaits_agg)) {
    fail(verb.span, quoted(verb.text) + " cannot come between a moving window and its `agg`",
         "put it before the window or after the `agg`");
  }
}

void check_many_rows(const Name& verb, const Stream& stream) {
  std::unordered_set<Expr> open;
  for (const Scope& scope : stream.scopes) open.insert({scope.key, scope.window});
  const auto is_open = [&](Expr scope) { return open.contains(scope); };
  if (stream.one_row_in && !stream.one_row_in->empty() && std::ranges::all_of(*stream.one_row_in, is_open)) {
    fail(verb.span,
         fmt::format("every substream holds at most one row here, so {} would do nothing", quoted(verb.text)),
         "add `| mux` before it");
  }
}

void apply_stage(const Stage& stage, Stream& stream, const Env& env) {
  const Descent descent(env.compilation(), stage.head.span);
  if (stream.written_to) {
    fail(stage.head.span, "nothing can follow `write`", "name the stream, and read it in two pipelines");
  }
  switch (stage.verb) {
    case Verb::Named: return apply_named(stage, stream, env);
    case Verb::Nested: fail(stage.head.span, "a pipeline in parentheses can only start a pipeline, or be joined");
    case Verb::Union: fail(stage.head.span, "`mux(A, B)` can only start a pipeline", "to close a key, write `mux KEY`");
    case Verb::Where:
      return add_filter(bind_condition(*stage.items[0].value, env.reading(stream)), stage.head, stream, env);
    case Verb::Select: return apply_select(stage, stream, env);
    case Verb::Set: return apply_set(stage, stream, env);
    case Verb::Demux: return open_demux(stage.items, stream, env);
    case Verb::Window: return apply_window(stage, stream, env);
    case Verb::Conns: return apply_conns(stage, stream, env);
    case Verb::Agg: return apply_agg(stage, stream, env);
    case Verb::Mux: return apply_mux(stage, stream, env);
    case Verb::Join: return apply_join(stage, stream, env);
    case Verb::Top:
    case Verb::Sort: return apply_order(stage, stream, env);
    case Verb::Head: return apply_head(stage, stream, env);
    case Verb::Distinct: return apply_distinct(stage, stream, env);
    case Verb::Unnest: return apply_unnest(stage, stream, env);
    case Verb::Sample: return apply_sample(stage, stream, env);
    case Verb::Write: return apply_write(stage, stream, env);
  }
}

}  // namespace tq
