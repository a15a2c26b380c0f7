// The operators with several inputs: `join` and `mux(A, B)`.
#include <fmt/core.h>

#include <numeric>

#include "base/saturate.h"
#include "lang/bind/names.h"
#include "lang/bind/stages.h"
#include "lang/bind/streams.h"
#include "lang/bind/terms.h"
#include "plan/resolve.h"
#include "plan/traits.h"

namespace tq {
namespace {

// Whether the stream's rows come from an `agg` over sessions or connections.
bool has_rows_of_sessions(const Stream& stream) {
  const Node* node = stream.node;
  while (!node->inputs.empty() && traits_of(*node).passes_records) node = node->input().node;
  const Expr window = node->inputs.empty() ? nullptr : node->input().window;
  while (window && !(traits_of(*node).opens_window && node->outputs[kWindowId] == window)) node = node->input().node;
  return window && traits_of(*node).orders_by_clock;
}

void bind_range(const Stage& stage, const Stream& second, JoinSpec& spec, const Env& env) {
  const Item* last = stage.clause("last");
  const Item* timed = stage.clause("next") ? stage.clause("next") : stage.clause("within");
  if (second.is_table && (last || timed)) {
    fail((last ? last : timed)->name.span, "a table has no times, so a join with one takes no range");
  }
  if (last && has_rows_of_sessions(second)) {
    env.compilation().warn(last->name.span,
                           "`last` goes by when rows arrive, and those of sessions arrive when they end",
                           "to match them by their start, `ts`, write `within` in place of `last`");
  }
  if (last) {
    spec.range = stage.clause("rows") ? JoinRange::LastRows : JoinRange::LastTime;
    spec.size = stage.clause("rows") ? bind_count(*last->value, env) : bind_duration(*last->value, env);
  } else if (timed) {
    spec.range = stage.clause("next") ? JoinRange::Next : JoinRange::Within;
    spec.size = bind_duration(*timed->value, env, 0);
  } else if (second.is_table || stage.clause("all")) {
    spec.range = second.is_table ? JoinRange::Table : JoinRange::All;
  } else {
    fail(stage.head.span, "a join with a stream needs a range",
         "end it with `last 5s`, `last 100 rows`, `next 5s`, `within 5s` or `all`");
  }
}

// Decides how long each input waits for the other.
void align_inputs(const Timing& first, const Timing& second, JoinSpec& spec) {
  if (spec.range == JoinRange::LastRows || spec.range == JoinRange::LastTime) {
    spec.shift = std::max<int64_t>(0, second.delay - first.delay);
    spec.second_shift = std::max<int64_t>(0, first.delay - second.delay);
  } else if (spec.range == JoinRange::Next || spec.range == JoinRange::Within) {
    const int64_t reach = saturated_add(saturated_add(spec.size, second.lag), 1);
    spec.shift = reach == kForever ? kForever : std::max<int64_t>(0, reach - first.lead);
    spec.lag = first.lag;
  }
}

// `one` takes a table's first match, so a table of nets is put in order of prefix length.
void put_longest_prefixes_first(Node& join, Stream& table, Span span, const Env& env) {
  const ExprSet read = columns_of(join.condition);
  Port& port = join.inputs[1];
  for (size_t i = 0; i < port.args.size(); ++i) {
    if (port.args[i]->type->kind != Kind::Net || !read.contains(join.outputs[i])) continue;
    Node sort{.spec = OrderSpec{{true}}, .inputs = {{.node = table.node}}};
    const auto prefix_bits = [](const Call& call, ColumnBuffer& out) {
      for (const Row row : call.rows) out.set(row, call.args[0].as<Net>()[row].bits);
    };
    sort.input().args = {env.pool().call("prefix_bits", {port.args[i]}, {type_of(Kind::Int), prefix_bits})};
    port.node = env.compilation().add_node(std::move(sort), "table", span);
    return;
  }
}

std::vector<std::string> names_in(const NamedValues& values) {
  std::vector<std::string> names;
  for (const NamedValue& value : values) names.push_back(value.name);
  return names;
}

void check_same_columns(const Name& verb, const Stream& first, const Stream& other, size_t number) {
  const auto describe = [](const Stream& stream) {
    const std::string columns = quoted_list(names_in(stream.columns), "and");
    return !stream.packet ? columns : columns.empty() ? "packets" : "packets with " + columns;
  };
  const auto in_first = [&](const NamedValue& column) { return find_value(first.columns, column.name); };
  if (!first.packet != !other.packet || first.columns.size() != other.columns.size() ||
      !std::ranges::all_of(other.columns, in_first)) {
    fail(verb.span, "the streams of a `mux` must have the same columns",
         fmt::format("stream 1 has {}, but stream {} has {}", describe(first), number, describe(other)));
  }
}

}  // namespace

void join_streams(const Stage& stage, Stream& stream, Stream second, const std::string& name, const Env& env) {
  if (!second.is_table) check_can_keep_state(stage.head, stream);
  second.close_all_scopes();
  ExprPool& pool = env.pool();
  JoinSpec spec{.one = stage.clause("one") != nullptr};
  spec.kind = stage.clause("left")   ? JoinKind::Left
              : stage.clause("semi") ? JoinKind::Semi
              : stage.clause("anti") ? JoinKind::Anti
                                     : JoinKind::Inner;
  bind_range(stage, second, spec, env);
  align_inputs(stream.timing, second.timing, spec);
  if (std::ranges::count(stream.joined, name, &JoinedSide::name)) {
    fail(stage.head.span, "a stream is already joined as " + quoted(name), "give this one another name with `as NAME`");
  }

  // The condition may add operators to the first input, so the join gets that input last.
  Node* join =
      env.compilation().add_node({.spec = spec, .inputs = {{}, {.node = second.node}}}, "join", stage.head.span);
  const JoinedSide side = stream.joined.emplace_back(JoinedSide{name, join, std::make_shared<Stream>(second)});
  const Node* before = stream.node;
  const Item* on = stage.clause("on");
  join->condition = on ? bind_condition(*on->value, env.reading(stream)) : pool.boolean(true);
  for (Node* added = stream.node; added != before; added = added->input().node) {
    added->for_each_read(0, [&](Expr value) {
      const ExprSet read = columns_of(value);
      if (std::ranges::any_of(join->outputs, [&](Expr output) { return read.contains(output); })) {
        fail(on->value->span, "a look-back in `on` cannot read the joined stream", "compute it there, with `set`");
      }
    });
  }
  join->input().node = stream.node;
  const bool by_ts = spec.range == JoinRange::Next || spec.range == JoinRange::Within;
  if (by_ts || (spec.one && (spec.range == JoinRange::All || spec.range == JoinRange::LastRows))) {
    join->inputs[0].ts = stream.ts;
    join->inputs[1].ts = second.ts;
  }
  if ((by_ts || spec.range == JoinRange::All) && stream.identity && second.identity) {
    const Expr other = export_from_join(side, second.identity, name + ".frame.number", env);
    join->condition = pool.all_of({join->condition, pool.negate(resolve_call(pool, "==", {stream.identity, other}))});
  }
  if (spec.range == JoinRange::Table && spec.one) put_longest_prefixes_first(*join, second, stage.head.span, env);
  if (by_ts) {
    join->inputs[0].holds = stream.timing.holds;
    join->inputs[1].holds = second.timing.holds;
    if (!second.timing.holds.empty()) join->hold = pool.column("hold", type_of(Kind::Int));
  }

  if (spec.kind == JoinKind::Semi || spec.kind == JoinKind::Anti) {
    stream.joined.pop_back();
  } else {
    for (const NamedValue& column : second.columns) {
      const std::string full = name + "." + column.name;
      assign_value(stream.columns, {full, export_from_join(side, column.value, full, env)});
    }
    if (!spec.one) stream.one_row_in.reset();
  }
  const auto postpone = [&](Timing& timing) {
    // A record that waits for the end of input keeps its place on the clock.
    if (spec.shift != kForever) timing.postpone(spec.shift);
    if (join->hold) timing.holds.push_back(join->hold);
  };
  postpone(stream.timing);
  for (Scope& scope : stream.scopes) postpone(scope.timing);
  stream.node = join;
  stream.length = std::max(stream.length, second.length) + 1;
  stream.is_table = false;
}

void apply_join(const Stage& stage, Stream& stream, const Env& env) {
  const Stage& input = stage.inputs[0];
  const Item* alias = stage.clause("as");
  if (!alias && input.verb == Stage::Verb::Nested && !stage.clause("semi") && !stage.clause("anti")) {
    fail(input.head.span, "a joined pipeline needs a name for its columns", "put `as NAME` after it");
  }
  join_streams(stage, stream, bind_input(input, env), alias ? alias->value->head.text : input.head.text, env);
}

Stream mux_streams(const Name& verb, std::vector<Stream> inputs, const Env& env) {
  Node node{.spec = UnionSpec{}};
  Stream merged{.timing = inputs[0].timing};
  bool any_holds = false;
  for (Stream& input : inputs) {
    input.close_all_scopes();
    check_same_columns(verb, inputs[0], input, node.inputs.size() + 1);
    node.inputs.push_back({.node = input.node, .holds = input.timing.holds});
    any_holds |= !input.timing.holds.empty();
    merged.length = std::max(merged.length, input.length);
    merged.timing = {std::max(merged.timing.lag, input.timing.lag), std::min(merged.timing.lead, input.timing.lead),
                     std::min(merged.timing.delay, input.timing.delay),
                     std::gcd(merged.timing.grain, input.timing.grain)};
  }
  if (any_holds) merged.timing.holds = {node.hold = env.pool().column("hold", type_of(Kind::Int))};

  // Null unless every input has the value.
  const auto merge = [&](const std::string& name, const std::function<Expr(const Stream&)>& value_in) -> Expr {
    Exprs values;
    for (const Stream& input : inputs) values.push_back(value_in(input));
    if (std::ranges::count(values, nullptr)) return nullptr;
    unsigned bits = 0;
    Type type = values[0]->type;
    for (const Expr value : values) {
      const Type common = common_type(type, value->type);
      if (!common) {
        fail(verb.span, fmt::format("the column {} is of type {} in one stream and {} in another", quoted(name),
                                    type->name, value->type->name));
      }
      type = common;
    }
    for (size_t i = 0; i < values.size(); ++i) {
      bits = std::max(bits, node.inputs[i].args.emplace_back(convert(env.pool(), values[i], type))->bits);
    }
    const Expr output = node.outputs.emplace_back(env.pool().column(name, type, bits));
    env.compilation().copy_unit(values[0], output);
    return output;
  };
  merged.packet = merge("packet", &Stream::packet);
  merged.ts = merge("ts", &Stream::ts);
  merged.identity = merge("frame.number", &Stream::identity);
  for (const NamedValue& column : inputs[0].columns) {
    const std::string& name = column.name;
    const auto is_ts = [&](const Stream& input) { return find_value(input.columns, name) == input.ts; };
    const auto value_in = [&](const Stream& input) { return find_value(input.columns, name); };
    merged.columns.push_back({name, std::ranges::all_of(inputs, is_ts) ? merged.ts : merge(name, value_in)});
  }
  for (const NamedValue& column : inputs[0].unprinted) {
    const auto value_in = [&](const Stream& input) {
      const Expr value = find_value(input.unprinted, column.name);
      return value && value->type == column.value->type ? value : nullptr;
    };
    if (const Expr value = merge(column.name, value_in)) merged.unprinted.push_back({column.name, value});
  }
  append_node(std::move(node), verb, merged, env);
  return merged;
}

}  // namespace tq
