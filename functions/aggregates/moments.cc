// mean, var, stddev and ewma. Those of integers, times and durations are computed from exact sums.
#include "functions/aggregates/adaptor.h"
#include "functions/numbers.h"

namespace tq {
namespace {

// The cell of a float, or else of a time or duration, to the nearest nanosecond.
std::optional<uint64_t> cell_of(Number value, Type type, Report& report) {
  if (type != kFloat) return narrow(std::round(value), type, report);
  if (!std::isfinite(static_cast<double>(value))) return std::nullopt;
  return std::bit_cast<uint64_t>(static_cast<double>(value));
}

// Adding 2^63 to signed values makes every sum unsigned.
uint64_t bias_of(Type type) { return type == kUInt ? 0 : 1ULL << 63; }

struct ExactMean {
  static constexpr bool kMergesExactly = true;
  struct State {
    StateUInt128 sum;
    uint64_t count;
  };
  using Input = uint64_t;
  uint64_t update(State& state, uint64_t x, AggregateContext&) const {
    state = {state.sum + (x ^ bias), state.count + 1};
    return x;
  }
  void remove(State& state, uint64_t x, AggregateContext&) const { state = {state.sum - (x ^ bias), state.count - 1}; }
  void merge(State& state, const State& later, AggregateContext&) const {
    state = {state.sum + later.sum, state.count + later.count};
  }
  std::optional<uint64_t> finish(const State& state, AggregateContext&) const {
    if (state.count == 0) return std::nullopt;
    if (result != kFloat) return static_cast<uint64_t>((state.sum + state.count / 2) / state.count) ^ bias;
    const auto sum = static_cast<Int128>(state.sum - UInt128{bias} * state.count);
    return std::bit_cast<uint64_t>(static_cast<double>(sum) / static_cast<double>(state.count));
  }
  uint64_t bias;
  Type result;
};

struct FloatMean {
  struct State {
    double sum;
    double count;
  };
  using Input = double;
  void update(State& state, double x, AggregateContext& context) const { merge(state, {x, 1}, context); }
  void merge(State& state, const State& later, AggregateContext&) const {
    state = {state.sum + later.sum, state.count + later.count};
  }
  std::optional<double> finish(const State& state, AggregateContext&) const {
    return if_finite(state.sum / state.count);
  }
};

// Enough for 2^64 squares of 64-bit numbers.
struct UInt192 {
  StateUInt128 low;
  uint64_t high;

  void add(const UInt192& other) {
    low += other.low;
    high += other.high + (low < other.low);
  }
  void subtract(const UInt192& other) {
    high -= other.high + (low < other.low);
    low -= other.low;
  }
  static UInt192 product(uint64_t a, UInt128 b) {
    const UInt128 upper = (b >> 64) * a;
    UInt192 result{upper << 64, static_cast<uint64_t>(upper >> 64)};
    result.add({UInt128{static_cast<uint64_t>(b)} * a, 0});
    return result;
  }
};

// Turns a sum of squared deviations into var() or stddev().
struct Spread {
  std::optional<uint64_t> operator()(Number squares, uint64_t count, Report& report) const {
    if (count < 2) return std::nullopt;
    const Number variance = std::max<Number>(squares, 0) / static_cast<Number>(count - 1);
    return cell_of(is_root ? std::sqrt(variance) : variance / (unit * unit), result, report);
  }
  bool is_root;
  Type result;
  Number unit = 1;
};

struct ExactSpread {
  static constexpr bool kMergesExactly = true;
  struct State {
    UInt192 squares;
    StateUInt128 sum;
    uint64_t count;
  };
  using Input = uint64_t;
  uint64_t update(State& state, uint64_t x, AggregateContext& context) const {
    x ^= bias;
    merge(state, {{UInt128{x} * x, 0}, x, 1}, context);
    return x;
  }
  void remove(State& state, uint64_t x, AggregateContext&) const {
    state.squares.subtract({UInt128{x} * x, 0});
    state.sum -= x;
    --state.count;
  }
  void merge(State& state, const State& later, AggregateContext&) const {
    state.squares.add(later.squares);
    state.sum += later.sum;
    state.count += later.count;
  }
  // With sum = q n + r, the squared deviations add up to squares - q (sum + r) - r r / n.
  std::optional<uint64_t> finish(const State& state, AggregateContext& context) const {
    if (state.count == 0) return std::nullopt;
    const auto q = static_cast<uint64_t>(state.sum / state.count);
    const auto r = static_cast<uint64_t>(state.sum - UInt128{q} * state.count);
    UInt192 rest = state.squares;
    rest.subtract(UInt192::product(q, state.sum + r));
    const Number whole = static_cast<Number>(rest.high) * 0x1p128L + static_cast<Number>(UInt128{rest.low});
    return spread(whole - static_cast<Number>(r) * r / state.count, state.count, context.report);
  }
  uint64_t bias;
  Spread spread;
};

// Welford's update and Chan's merge, which do not lose digits to a large mean.
struct FloatSpread {
  struct State {
    double count;
    double mean;
    double squares;
  };
  using Input = double;
  void update(State& state, double x, AggregateContext& context) const { merge(state, {1, x, 0}, context); }
  void merge(State& state, const State& later, AggregateContext&) const {
    if (later.count == 0) return;
    const double share = later.count / (state.count + later.count);
    const double step = later.mean - state.mean;
    state = {state.count + later.count, state.mean + step * share,
             state.squares + later.squares + step * state.count * share * step};
  }
  std::optional<uint64_t> finish(const State& state, AggregateContext& context) const {
    check_stored(state.count >= 0 && state.count < 0x1p64);
    return spread(state.squares, static_cast<uint64_t>(state.count), context.report);
  }
  Spread spread;
};

struct Ewma {
  struct State {
    double value;
    double weight;  // 1 - (1 - a)^n: how much of an earlier value these records displace
  };
  using Input = uint64_t;
  void update(State& state, uint64_t x, AggregateContext&) const {
    state.value += a * (static_cast<double>(read(x)) - state.value);
    state.weight += a * (1 - state.weight);
  }
  void merge(State& state, const State& later, AggregateContext&) const {
    state = {state.value * (1 - later.weight) + later.value, state.weight * (1 - later.weight) + later.weight};
  }
  std::optional<uint64_t> finish(const State& state, AggregateContext& context) const {
    return state.weight == 0 ? std::nullopt : cell_of(state.value, result, context.report);
  }
  double a;
  NumberReader read;
  Type result;
};

bool is_quantity(Arguments args) {
  return args.size() == 1 && (args[0].type->is_number() || args[0].type == kTime || args[0].type == kDuration);
}

std::optional<AggregateOverload> resolve_mean(Arguments args) {
  if (!is_quantity(args)) return std::nullopt;
  const Type type = args[0].type;
  if (type == kFloat) return make_aggregate(kFloat, FloatMean{});
  const Type result = type->is_number() ? kFloat : type;
  return make_aggregate(result, ExactMean{bias_of(type), result});
}

AggregateResolver spread_resolver(bool is_root) {
  return [is_root](Arguments args) -> std::optional<AggregateOverload> {
    if (!is_quantity(args)) return std::nullopt;
    const Type type = args[0].type;
    const Spread spread{is_root, is_root && !type->is_number() ? kDuration : kFloat, type->is_number() ? 1 : 1e9L};
    if (type == kFloat) return make_aggregate(kFloat, FloatSpread{spread});
    return make_aggregate(spread.result, ExactSpread{bias_of(type), spread});
  };
}

std::optional<AggregateOverload> resolve_ewma(Arguments args) {
  if (args.size() != 2 || (!args[0].type->is_number() && args[0].type != kDuration)) return std::nullopt;
  const double a = constant_number(args, 1, std::numeric_limits<double>::min(), 1,
                                   "the weight of `ewma` must be a constant above 0 and at most 1");
  const Type result = args[0].type == kDuration ? kDuration : kFloat;
  return make_aggregate(result, Ewma{a, NumberReader(args[0].type), result});
}

const bool kMomentsDefined[] = {
    define_aggregate("mean(x)", "The mean of numbers, durations or times", resolve_mean,
                     {.ignores_order = true, .keeps_unit = true}),
    define_aggregate("var(x)", "The variance of a sample; in square seconds for durations and times",
                     spread_resolver(false), {.ignores_order = true}),
    define_aggregate("stddev(x)", "The standard deviation of a sample; null for fewer than two values",
                     spread_resolver(true), {.ignores_order = true, .keeps_unit = true}),
    define_aggregate("ewma(x, a)", "The moving average s += a (x - s), starting from 0", resolve_ewma,
                     {.keeps_unit = true}),
};

}  // namespace
}  // namespace tq
