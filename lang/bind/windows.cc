// `window` and `conns`.
#include <fmt/core.h>

#include <numeric>

#include "base/saturate.h"
#include "functions/calendar.h"
#include "lang/bind/stages.h"
#include "lang/bind/terms.h"
#include "lang/declared/fields.h"
#include "lang/limits.h"
#include "plan/resolve.h"

namespace tq {
namespace {

constexpr int64_t kDefaultConnectionIdle = 300 * kSecond;

void allow_clauses(const Stage& stage, std::initializer_list<std::string_view> allowed, std::string_view what) {
  for (const Item& clause : stage.clauses) {
    const std::string& word = clause.name.text;
    if (stage.clause(word) != &clause) fail(clause.name.span, quoted(word) + " is given twice");
    if (!std::ranges::count(allowed, word)) {
      fail(clause.name.span, fmt::format("{} takes no {}", what, quoted(word)),
           "the forms are `window 5s [fill]`, `window 30s step 10s`, `window 100 rows`, either size with `moving`, and "
           "`window [idle 1m] [max 1h] [from COND] [until COND]`");
    }
  }
}

int64_t duration_clause(const Stage& stage, std::string_view word, const Env& env, int64_t otherwise = 0) {
  const Item* clause = stage.clause(word);
  return clause ? bind_duration(*clause->value, env) : otherwise;
}

// Adds the operator, and opens a scope for it in which rows are timed as its input's are.
Scope& open_window(Spec spec, Port port, const Stage& stage, Stream& stream, const Env& env) {
  ExprPool& pool = env.pool();
  const Exprs outputs = {pool.column("window", type_of(Kind::Int)), pool.column("ts", type_of(Kind::Time)),
                         pool.column("hold", type_of(Kind::Int))};
  append_node({.spec = std::move(spec), .inputs = {std::move(port)}, .outputs = outputs}, stage.head, stream, env);
  return stream.scopes.emplace_back(Scope{.columns = {{"ts", outputs[kWindowTs]}},
                                          .window = outputs[kWindowId],
                                          .span = stage.head.span,
                                          .timing = stream.timing});
}

Scope& open_session(const SessionSpec& spec, const Exprs& args, Expr key, const Stage& stage, Stream& stream,
                    const Env& env) {
  Port port = stream.scoped_port();
  if (key && !std::ranges::count(port.keys, key)) port.keys.push_back(key);
  port.args = args;
  port.ts = stream.ts;
  port.holds = stream.timing.holds;
  Scope& scope = open_window(spec, std::move(port), stage, stream, env);
  scope.per_substream = true;
  scope.timing.holds.push_back(stream.node->outputs[kHold]);
  return scope;
}

void open_time_window(const Stage& stage, Stream& stream, const Env& env) {
  allow_clauses(stage, {"step", "fill"}, "a window of time");
  // A param of 0s turns the window off, so that one query serves for the whole input and for each interval.
  const Term& size = *stage.items[0].value;
  TimeWindowSpec spec{.size = bind_duration(size, env, size.form == Term::Form::Name ? 0 : 1),
                      .fill = stage.clause("fill") != nullptr};
  if (spec.size == 0) return;
  spec.step = duration_clause(stage, "step", env, spec.size);
  spec.local = follows_zone(spec.step, env.compilation().options.zone) && spec.size % kHour == 0;
  if (spec.size / spec.step > static_cast<int64_t>(kMostOverlappingWindows)) {
    fail(stage.clause("step")->value->span,
         fmt::format("a record would be in more than {} windows", kMostOverlappingWindows), "use a `moving` window");
  }
  const bool fills_gaps = !stream.scopes.empty() && std::exchange(spec.fill, false);
  const Timing input = stream.timing;
  // If `ts` comes in whole grains, a window's last record is a grain before its end, and need not be awaited longer.
  const bool aligned = !spec.local && spec.size % input.grain == 0 && spec.step % input.grain == 0;
  spec.wait = input.lag == kForever || !aligned ? input.lag : std::max<int64_t>(0, input.lag - input.grain + 1);
  const bool is_nested = stream.innermost_window();
  Scope& scope = open_window(spec, stream.window_port(), stage, stream, env);
  const int64_t age = saturated_add(spec.size, spec.wait);
  const int64_t slack = spec.local ? 2 * kHour : 0;  // days are not all of one length
  const bool is_endless = spec.wait == kForever;
  scope.timing = {.lag = saturated_add(age, slack),
                  .lead = is_nested || is_endless ? 0 : std::max<int64_t>(0, age - slack),
                  .delay = is_endless ? 0 : spec.wait,
                  .grain = spec.local ? 1 : spec.step,
                  .holds = input.holds};
  scope.fill = spec.fill;
  if (fills_gaps) scope.fills_gaps = spec;
  if (spec.fill && !input.holds.empty()) scope.timing.holds.push_back(stream.node->outputs[kHold]);
}

void open_moving_window(const Stage& stage, Stream& stream, const Env& env) {
  allow_clauses(stage, {"rows", "moving"}, "a moving window");
  const Term& size = *stage.items[0].value;
  const Extent extent =
      stage.clause("rows") ? Extent{.rows = bind_count(size, env)} : Extent{.time = bind_duration(size, env)};
  Port port = stream.scoped_port();
  port.ts = stream.ts;
  Scope& scope = open_window(MovingWindowSpec{extent}, std::move(port), stage, stream, env);
  scope.per_substream = true;
  scope.awaits_agg = true;
}

void close_enclosing_window(const Stage& stage, Stream& stream) {
  check_can_keep_state(stage.head, stream);
  if (!stream.scopes.empty() && stream.scopes.back().window && !stream.scopes.back().callers)
    stream.close_innermost_scope();
}

}  // namespace

void apply_window(const Stage& stage, Stream& stream, const Env& env) {
  if (stage.items.empty() && stage.clauses.empty()) {
    fail(stage.head.span, "`window` needs a size or a limit",
         "write `window 5s`, `window 100 rows` or `window idle 60s`");
  }
  close_enclosing_window(stage, stream);
  if (!stage.items.empty() && stage.clause("moving")) return open_moving_window(stage, stream, env);
  if (!stage.items.empty() && !stage.clause("rows")) return open_time_window(stage, stream, env);
  SessionSpec spec;
  if (stage.items.empty()) {
    allow_clauses(stage, {"idle", "max", "from", "until"}, "a window with no size");
    spec = {.idle = duration_clause(stage, "idle", env), .max = duration_clause(stage, "max", env)};
  } else {
    allow_clauses(stage, {"rows"}, "a window of rows");
    spec.rows = bind_count(*stage.items[0].value, env);
  }
  Exprs args;
  for (const char* word : {"from", "until"}) {
    const Item* clause = stage.clause(word);
    args.push_back(clause ? bind_condition(*clause->value, env.reading(stream)) : env.pool().boolean(false));
  }
  open_session(spec, args, nullptr, stage, stream, env);
}

void apply_conns(const Stage& stage, Stream& stream, const Env& env) {
  allow_clauses(stage, {"idle", "max"}, "`conns`");
  if (!stream.packet) {
    fail(stage.head.span, "`conns` needs packets, but these records are rows", "put it before `select` or `agg`");
  }
  check_can_keep_state(stage.head, stream);
  ExprPool& pool = env.pool();
  const auto field = [&](const char* name) { return built_in_field(name, stream.packet, stage.head.span, env); };
  const Expr flow = field("flow");
  append_node({.spec = FilterSpec{}, .inputs = {{.node = stream.node, .args = {pool.is_not_null(flow)}}}}, stage.head,
              stream, env);
  const Exprs args = {field("src"),     field("dst"),     field("proto"),
                      field("sport"),   field("dport"),   field("tcp.flags"),
                      field("tcp.seq"), field("tcp.len"), resolve_call(pool, "_segment_start", {stream.packet})};
  const SessionSpec spec{.idle = duration_clause(stage, "idle", env, kDefaultConnectionIdle),
                         .max = duration_clause(stage, "max", env),
                         .connections = true};
  Scope& scope = open_session(spec, args, flow, stage, stream, env);
  Exprs& outputs = stream.node->outputs;
  for (const auto& [name, like] :
       {std::pair("proto", kProto), std::pair("client", kSrc), std::pair("client_port", kSport),
        std::pair("server", kDst), std::pair("server_port", kDport)}) {
    scope.columns.push_back({name, outputs.emplace_back(pool.column_like(args[like], name))});
  }
  for (const char* name : {"from_client", "retransmission"}) {
    assign_value(stream.unprinted, {name, outputs.emplace_back(pool.column(name, type_of(Kind::Bool)))});
  }
  for (const char* name : {"client_payload", "server_payload", "client_missed", "server_missed"}) {
    assign_value(stream.implied, {name, outputs.emplace_back(pool.column(name, type_of(Kind::Int)))});
    env.compilation().set_unit(outputs.back(), Unit::Bytes);
  }
}

}  // namespace tq
