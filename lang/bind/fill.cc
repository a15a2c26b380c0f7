#include "lang/bind/fill.h"

#include <fmt/core.h>

#include "base/saturate.h"
#include "functions/lift.h"
#include "lang/bind/stages.h"
#include "lang/bind/terms.h"
#include "lang/limits.h"

namespace tq {
namespace {

// A gap is counted down in three steps of so many, so that no list is long.
constexpr int64_t kGapRadix = 100;
static_assert(kGapRadix * kGapRadix * kGapRadix == kLongestFilledGap);

// Counts the windows of a grid. Those of over an hour are evenly spaced on the wall clock, and the others in time.
class WindowCounter {
 public:
  WindowCounter(const TimeWindowSpec& spec, const TimeZone& zone)
      : step_(spec.step), zone_(spec.local && spec.step > kHour ? zone : TimeZone()) {}

  Int128 between(int64_t earlier, int64_t later) const {
    return std::max<Int128>(0, (Int128{local(later)} - local(earlier)) / step_ - 1);
  }
  int64_t before(int64_t start, int64_t count) const {
    return count ? zone_.from_local(local(start) - count * step_) : start;
  }

 private:
  int64_t local(int64_t start) const {
    return zone_.is_utc() ? start : floor_to(saturated_add(start, zone_.offset_at(start)), step_);
  }

  int64_t step_;
  TimeZone zone_;
};

// The multiples of `stride` from `base` on that are neither above `most` nor a whole radix further, highest first.
List count_down(const Call& call, int64_t most, int64_t base, int64_t stride) {
  const auto count = static_cast<size_t>(std::min((most - base) / stride + 1, kGapRadix));
  auto* values = call.arena.array<int64_t>(count);
  for (size_t i = 0; i < count; ++i) values[count - 1 - i] = base + static_cast<int64_t>(i) * stride;
  return {values, count};
}

Value value_for_no_records(const AggregateCall& call) {
  const Aggregate& aggregate = *call.overload.aggregate;
  Budget budget(SIZE_MAX);
  Heap heap(budget, "fill");
  Arena arena;
  Report report;
  AggregateContext context{heap, arena, report};
  std::vector<uint64_t> zeros(aggregate.state_size() / 8 + 1);
  const State state = reinterpret_cast<State>(zeros.data());
  ColumnBuffer out(call.output->type, 1);
  aggregate.finish({&state}, first_rows(1), out, context);
  aggregate.destroy(state, heap);
  return out.view().nulls[0] ? Value::null(out.type()) : Value::from_cell(out.type(), out.cell(0));
}

Expr look_back(const std::string& aggregate, Expr value, Stream& rows, const Name& verb, const Env& env) {
  const AggregateCall call = make_aggregate(aggregate, {value}, {.span = verb.span}, env);
  append_node({.spec = RunningSpec{}, .inputs = {rows.scoped_port()}, .aggregates = {call}}, verb, rows, env);
  return call.output;
}

}  // namespace

void fill_gaps(Stream& rows, const Scope& closed, const Name& verb, const Env& env) {
  ExprPool& pool = env.pool();
  const std::vector<AggregateCall> calls = rows.node->aggregates;
  const WindowCounter windows(*closed.fills_gaps, env.compilation().options.zone);
  const Expr start = closed.columns[0].value;
  const Expr step = pool.integer(closed.fills_gaps->step);
  // A late packet can bring an earlier window again.
  const Expr last = look_back("_prev", look_back("max", start, rows, verb, env), rows, verb, env);

  const auto count = [windows, place = place_of(closed.span), warned = std::make_shared<std::atomic<bool>>()](
                         const Call& call, int64_t earlier, int64_t later) -> int64_t {
    const Int128 between = windows.between(earlier, later);
    if (between < kLongestFilledGap) return static_cast<int64_t>(between);
    if (!warned->exchange(true))
      call.report.warn(fmt::format("window at {}: `fill` skipped a gap of over a million windows", place));
    return 0;
  };
  const Expr gap =
      pool.coalesce(pool.call("_windows_between", {last, start, step}, {kInt, lift(count)}), pool.integer(0));
  Expr back = pool.integer(0);
  for (int64_t stride = kGapRadix * kGapRadix; stride > 0; stride /= kGapRadix) {
    const auto kernel = [](const Call& call, int64_t most, int64_t base, int64_t by) {
      return count_down(call, most, base, by);
    };
    const Expr list = pool.call("_count_down", {gap, back, pool.integer(stride)}, {list_of(kInt), lift(kernel)});
    back = pool.column("gap", kInt);
    append_node({.spec = UnnestSpec{}, .inputs = {{.node = rows.node, .args = {list}}}, .outputs = {back}}, verb, rows,
                env);
  }

  const Expr is_own = call_function("==", {back, pool.integer(0)}, {.span = verb.span}, env);
  const auto before = [windows](int64_t time, int64_t steps) { return windows.before(time, steps); };
  ExprMap filled = {{start, pool.call("_window_before", {start, back, step}, {kTime, lift(before)})}};
  for (const AggregateCall& call : calls)
    filled[call.output] = pool.choose(is_own, call.output, pool.constant(value_for_no_records(call)));
  rows.ts = pool.substitute(rows.ts, filled);
  for (size_t i = 0; i < rows.columns.size(); ++i) {
    const Expr value = pool.substitute(rows.columns[i].value, filled);
    env.compilation().copy_unit(std::exchange(rows.columns.value_at(i), value), value);
  }
  // A gap's rows come when it ends, which may be at any time.
  rows.timing.lag = kForever;
}

}  // namespace tq
