// The operators that emit when a group ends: `agg`, `top` and `sort`.
#include "base/saturate.h"
#include "lang/bind/fill.h"
#include "lang/bind/names.h"
#include "lang/bind/stages.h"
#include "lang/bind/terms.h"

namespace tq {
namespace {

// The operators from a moving window on, if they are only filters. Then the window need not be repeated at each
// record: its aggregates can slide.
struct SlidingInput {
  Node* window;
  Exprs conditions;
};

std::optional<SlidingInput> sliding_input(const Stream& stream) {
  if (stream.scopes.empty() || !stream.scopes.back().awaits_agg) return std::nullopt;
  SlidingInput input{stream.node};
  for (; input.window->is<FilterSpec>(); input.window = input.window->input().node) {
    input.conditions.insert(input.conditions.begin(), input.window->input().args[0]);
  }
  return input.window->is<MovingWindowSpec>() ? std::optional(input) : std::nullopt;
}

// Values that an `agg` passes on from a group's first record. Each becomes a column, so that no packet need be kept.
class FirstValues {
 public:
  explicit FirstValues(const Env& env) : env_(env) {}

  Expr keep(Expr value, const std::string& name) {
    if (value->args.empty()) return value;
    compute_.input().args.push_back(value);
    return compute_.outputs.emplace_back(column_for(value, name, env_));
  }

  void attach(const Name& verb, Stream& stream) {
    compute_.input().node = stream.node;
    if (!compute_.outputs.empty()) append_node(compute_, verb, stream, env_);
  }

  static Expr column_for(Expr value, const std::string& name, const Env& env) {
    const Expr column = env.pool().column_like(value, name);
    env.compilation().copy_unit(value, column);
    return column;
  }

 private:
  const Env& env_;
  Node compute_{.spec = ComputeSpec{}, .inputs = {{}}};
};

Timing timing_at_close(const Stream& stream) {
  const Scope* window = stream.innermost_window();
  return window ? window->timing : Timing{.lag = kForever};
}

bool has_window_runs(const Stream& stream, const Port& port) {
  if (!port.window || !port.keys.empty()) return false;
  const Node* node = stream.node;
  while (node->outputs.empty() || node->outputs[kWindowId] != port.window) node = node->input().node;
  const auto* time = node->as<TimeWindowSpec>();
  return node->input().keys.empty() && !node->input().window && (!time || time->size <= time->step);
}

// An item that only names one of the scopes' columns, which the row holds anyway.
bool repeats_scope_column(const Item& item, const NamedValues& scope_columns, const Env& env) {
  return item.name.text.empty() && item.value->form == Term::Form::Name &&
         find_value(scope_columns, default_name(*item.value, env));
}

}  // namespace

void apply_agg(const Stage& stage, Stream& stream, const Env& env) {
  check_many_rows(stage.head, stream);
  const size_t outer_scopes = stream.scopes.size();
  open_demux(stage.keys, stream, env);
  const std::optional<SlidingInput> sliding = sliding_input(stream);
  Node node{.inputs = {stream.scoped_port()}};
  const Exprs keys = node.input().keys;

  Stream rows{.scopes = stream.scopes, .timing = timing_at_close(stream), .one_row_in = Exprs()};
  FirstValues first_values(env);
  node.outputs.resize(keys.size());
  std::unordered_map<Expr, size_t> key_numbers;
  for (const Expr key : keys) key_numbers.emplace(key, key_numbers.size());
  for (Scope& scope : rows.scopes) {
    scope.awaits_agg = false;
    if (scope.key && !sliding) {
      const NamedValue& column = scope.columns[0];
      const size_t index = key_numbers.contains(scope.key) ? key_numbers[scope.key] : keys.size();
      if (index < keys.size() && !node.outputs[index])
        node.outputs[index] = FirstValues::column_for(scope.key, column.name, env);
      scope.key = scope.columns.value_at(0) =
          index < keys.size() ? node.outputs[index] : first_values.keep(scope.key, column.name);
    }
    rows.one_row_in->push_back(scope.key ? scope.key : scope.window);
  }
  if (sliding) rows.scopes.back().columns.value_at(0) = stream.ts;
  const Scope* window = rows.innermost_window();
  rows.ts = window ? window->columns[0].value : first_values.keep(stream.ts, "ts");
  NamedValues scope_columns;
  for (const Scope& scope : rows.scopes) {
    for (const NamedValue& column : scope.columns) add_unique_value(scope_columns, column);
  }
  rows.columns = scope_columns;

  Grouping grouping{&stream};
  Env in_rows = env.reading(rows);
  in_rows.grouping = &grouping;
  Items items = stage.items;
  std::erase_if(items, [&](const Item& item) { return repeats_scope_column(item, scope_columns, env); });
  const NamedValues values = bind_items(items, in_rows);
  for (size_t i = 0; i < values.size(); ++i) {
    if (find_value(scope_columns, items[i].name.text)) {
      fail(items[i].name.span, "the row already has a column " + quoted(items[i].name.text) + ", from its keys",
           "choose another name");
    }
    add_unique_value(rows.columns, values[i]);
  }
  node.aggregates = std::move(grouping.calls);

  if (sliding) {
    const Port& input = sliding->window->input();
    node.spec = MovingAggregateSpec{sliding->window->as<MovingWindowSpec>()->extent};
    node.input() = {input.node, input.window, input.keys, {env.pool().all_of(sliding->conditions)}};
  } else {
    // Taking a filled window's records in runs also keeps it from spilling, where a group that is gone would seem
    // empty.
    const bool fills = window && window->fill && keys.empty();
    node.spec = AggregateSpec{.emits_empty = rows.scopes.empty() || fills,
                              .window_runs = fills || has_window_runs(stream, node.input())};
    first_values.attach(stage.head, stream);
    node.input().node = stream.node;
  }
  rows.length = stream.length;
  append_node(std::move(node), stage.head, rows, env);
  const bool closes_window =
      stage.keys.empty() && !rows.scopes.empty() && rows.scopes.back().window && !rows.scopes.back().callers;
  const Scope closed = closes_window ? rows.scopes.back() : Scope();
  rows.scopes.resize(outer_scopes - closes_window);
  if (closed.fills_gaps) fill_gaps(rows, closed, stage.head, env);
  stream = std::move(rows);
}

void apply_order(const Stage& stage, Stream& stream, const Env& env) {
  check_can_keep_state(stage.head, stream);
  check_many_rows(stage.head, stream);
  const bool is_top = stage.verb == Stage::Verb::Top;
  OrderSpec spec{.limit = is_top ? bind_count(*stage.items[0].value, env, 0) : -1};
  Exprs keys;
  for (const Item& key : stage.keys) {
    keys.push_back(bind_term(*key.value, env.reading(stream)));
    if (key.value->form == Term::Form::Literal) {
      fail(key.value->span, "every record has the same value for this", "name a column, without quotes");
    }
    spec.descending.push_back(key.name.text.empty() ? is_top : key.name.text == "desc");
  }
  Port port = stream.scoped_port();
  port.args = std::move(keys);
  append_node({.spec = std::move(spec), .inputs = {std::move(port)}}, stage.head, stream, env);
  const Timing before = stream.timing;
  stream.timing = timing_at_close(stream);
  stream.timing.grain = before.grain;
  // The records keep their own times, which are at least their window's, unless they are its rows already.
  const Scope* window = stream.innermost_window();
  if (!window || stream.ts != window->columns[0].value) stream.timing.lead = 0;
}

}  // namespace tq
