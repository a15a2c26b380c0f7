// count, sum, any, all and bit_or.
#include "base/cpu.h"
#include "functions/aggregates/adaptor.h"
#include "functions/numbers.h"
#include "types/counter.h"

namespace tq {
namespace {

using MaybeAggregate = std::optional<AggregateOverload>;

struct Count {
  static constexpr bool kMergesExactly = true;
  using State = int64_t;
  using Input = Record;
  bool update(State& count, Record /*record*/, AggregateContext&) const { return ++count; }
  void update_run(State& count, const FoldInput<Count>& /*in*/, size_t /*first*/, size_t more) const {
    count += static_cast<State>(more);
  }
  void remove(State& count, bool /*ticket*/, AggregateContext&) const { --count; }
  void merge(State& count, State later, AggregateContext&) const { __builtin_add_overflow(count, later, &count); }
  int64_t finish(State count, AggregateContext&) const { return count; }
};

template <class T>
struct WideSum {
  static constexpr bool kMergesExactly = true;
  struct State {
    StateInt128 sum;
  };
  using Input = T;
  static constexpr bool kTakesNulls = true;
  T update(State& state, T x, AggregateContext&) const { return state.sum += x, x; }
  void remove(State& state, T x, AggregateContext&) const { state.sum -= x; }
  void merge(State& state, const State& later, AggregateContext&) const {
    state.sum = static_cast<Int128>(static_cast<UInt128>(state.sum) + static_cast<UInt128>(later.sum));
  }
  std::optional<int64_t> finish(const State& state, AggregateContext& context) const {
    return narrow(Int128{state.sum}, std::is_signed_v<T> ? kInt : kUInt, context.report);
  }
};

// A sum of values that are never negative needs only 64 bits: once it passes the largest int, it stays past it.
struct NaturalSum {
  static constexpr bool kMergesExactly = true;
  using State = uint64_t;
  using Input = uint64_t;
  static constexpr bool kTakesNulls = true;
  static constexpr uint64_t kOverflowed = Counter::kOverflowed;
  void update(State& sum, uint64_t x, AggregateContext&) const { Counter::add(sum, x); }
  // Each half of the values is summed apart, so that neither can overflow.
  void update_run(State& sum, const FoldInput<NaturalSum>& in, size_t first, size_t count) const {
    const UInt128 total = with_best_vectors([in, first, end = first + count] {
      uint64_t low = 0;
      uint64_t high = 0;
#pragma omp simd reduction(+ : low, high)
      for (size_t row = first; row < end; ++row) {
        low += in[row] & 0xffffffff;
        high += in[row] >> 32;
      }
      return (UInt128{high} << 32) + low;
    });
    sum = static_cast<uint64_t>(std::min<UInt128>(total + sum, kOverflowed));
  }
  void merge(State& sum, State later, AggregateContext&) const {
    sum = (sum | later) >= kOverflowed ? kOverflowed : std::min(sum + later, kOverflowed);
  }
  std::optional<uint64_t> finish(State sum, AggregateContext& context) const {
    if (sum >= kOverflowed) return overflow(context.report);
    return sum;
  }
  WideSum<int64_t> moving() const { return {}; }
};

struct FloatSum {
  using State = double;
  using Input = double;
  static constexpr bool kTakesNulls = true;
  void update(State& sum, double x, AggregateContext&) const { sum += x; }
  void merge(State& sum, State later, AggregateContext&) const { sum += later; }
  std::optional<double> finish(State sum, AggregateContext&) const { return if_finite(sum); }
};

// any() and all(), from the set of values seen.
struct Truths {
  static constexpr bool kMergesExactly = true;
  using State = uint8_t;
  using Input = bool;
  static constexpr uint8_t kSawFalse = 1;
  static constexpr uint8_t kSawTrue = 2;
  void update(State& seen, bool x, AggregateContext&) const { seen |= x ? kSawTrue : kSawFalse; }
  void merge(State& seen, State later, AggregateContext&) const { seen |= later; }
  std::optional<bool> finish(State seen, AggregateContext&) const {
    if (!seen) return std::nullopt;
    return needs_all ? seen == kSawTrue : (seen & kSawTrue) != 0;
  }
  bool needs_all;
};

struct BitOr {
  static constexpr bool kMergesExactly = true;
  struct State {
    uint64_t bits;
    uint64_t seen;
  };
  using Input = uint64_t;
  void update(State& state, uint64_t x, AggregateContext&) const { state = {state.bits | x, 1}; }
  void merge(State& state, const State& later, AggregateContext&) const {
    state = {state.bits | later.bits, state.seen | later.seen};
  }
  std::optional<uint64_t> finish(const State& state, AggregateContext&) const {
    return state.seen ? std::optional(state.bits) : std::nullopt;
  }
};

template <class Fold>
AggregateOverload make_counter(std::vector<Type> parameters) {
  struct FoldCounter final : FoldAggregate<Fold>, Counter {
    FoldCounter() : FoldAggregate<Fold>({}), Counter{std::is_same_v<Fold, NaturalSum>} {}
  };
  return {kInt, std::make_shared<FoldCounter>(), std::move(parameters)};
}

MaybeAggregate resolve_count(Arguments args) {
  if (args.size() > 1) return std::nullopt;
  if (!args.empty() && args[0].type == kBool) {
    throw ArgumentError(0, "`count` of a bool would count the false values too",
                        "to count the records that pass, write `count(where ...)`");
  }
  return make_counter<Count>({});
}

MaybeAggregate resolve_sum(Arguments args) {
  if (args.size() != 1) return std::nullopt;
  const Type type = args[0].type;
  if (type == kBool) {
    throw ArgumentError(0, "a bool has no sum", "to count the records that pass, write `count(where ...)`");
  }
  if (type == kFloat) return make_aggregate(kFloat, FloatSum{});
  if (type == kUInt) return make_aggregate(kUInt, WideSum<uint64_t>{});
  if (type == kDuration) return make_aggregate(kDuration, WideSum<int64_t>{});
  if (!converts(type, kInt)) return std::nullopt;
  return args[0].bits < 64 ? make_counter<NaturalSum>({kInt}) : make_aggregate(kInt, WideSum<int64_t>{}, {kInt});
}

AggregateResolver truths_resolver(bool needs_all) {
  return [needs_all](Arguments args) -> MaybeAggregate {
    if (args.size() != 1 || args[0].type != kBool) return std::nullopt;
    return make_aggregate(kBool, Truths{needs_all});
  };
}

MaybeAggregate resolve_bit_or(Arguments args) {
  if (args.size() != 1 || !is_integer_or_enum(args[0].type)) return std::nullopt;
  return make_aggregate(args[0].type == kUInt ? kUInt : kInt, BitOr{});
}

const bool kSumsDefined[] = {
    define_aggregate("count([x])", "The number of records, or of those in which x is not null", resolve_count,
                     {.ignores_order = true, .counts = true}),
    define_aggregate("sum(x)", "The sum of numbers or durations; 0 if there are none", resolve_sum,
                     {.ignores_order = true, .keeps_unit = true}),
    define_aggregate("any(c)", "Whether the condition held for any record", truths_resolver(false),
                     {.ignores_order = true}),
    define_aggregate("all(c)", "Whether the condition held for every record", truths_resolver(true),
                     {.ignores_order = true}),
    define_aggregate("bit_or(x)", "The bits that are set in any value", resolve_bit_or, {.ignores_order = true}),
};

}  // namespace
}  // namespace tq
