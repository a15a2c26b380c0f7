// The operators == != < <= > >=, and the test of a range.
#include "functions/compare.h"

#include "base/cpu.h"
#include "functions/list_tests.h"
#include "functions/numbers.h"

namespace tq {
namespace {

constexpr unsigned kUnequal = kLess | kGreater;

template <class T>
unsigned order_bit(const T& a, const T& b) {
  if constexpr (std::is_arithmetic_v<T>) {
    return (a < b) * kLess | (a == b) * kEqual | (a > b) * kGreater;
  } else {
    const auto order = a <=> b;
    return order < 0 ? kLess : order == 0 ? kEqual : kGreater;
  }
}

unsigned mirrored(unsigned orders) { return (orders & kEqual) | (orders & kLess) << 2 | (orders & kGreater) >> 2; }

Overload never_holds() {
  return condition([](const Call&, Row*) { return size_t{0}; }, 0);
}

// Makes a condition on (b, a) serve a call on (a, b).
Overload with_swapped_operands(const Overload& overload) {
  return condition(
      [select = overload.select](const Call& call, Row* passed) {
        const Column args[] = {call.args[1], call.args[0]};
        return select({args, call.rows, call.arena, call.report}, passed);
      },
      overload.cost);
}

// Every comparison of an integer with a constant is this one subtraction and test. The range may wrap around.
Overload in_wrapping_range(uint64_t low, uint64_t high) {
  const uint64_t span = high - low;
  const auto select = [=](const Call& call, Row* passed) {
    const uint64_t* cells = call.args[0].as<uint64_t>();
    const uint8_t* nulls = call.args[0].nulls;
    const auto holds = [=](size_t row) { return size_t{cells[row] - low <= span} & ~size_t{nulls[row]}; };
    if (!is_contiguous(call.rows)) return keep_rows(call.rows, passed, holds);
    uint8_t flags[kBatchCapacity];
    with_best_vectors([holds, out = &flags[0], begin = size_t{call.rows.front()}, end = call.rows.back() + size_t{1}] {
#pragma omp simd
      for (size_t row = begin; row < end; ++row) out[row] = holds(row);
    });
    return keep_flagged(call.rows, flags, true, passed);
  };
  return condition(select, 0.5);
}

Overload in_integer_range(Type type, Int128 low, Int128 high) {
  low = std::max(low, lowest_of(type));
  high = std::min(high, highest_of(type));
  return low > high ? never_holds() : in_wrapping_range(static_cast<uint64_t>(low), static_cast<uint64_t>(high));
}

bool is_whole(Type type) { return type->storage == Storage::Int || type->storage == Storage::UInt; }
bool is_whole_constant(const Argument& arg) { return arg.constant && !arg.constant->is_null() && is_whole(arg.type); }
Int128 whole_constant(const Argument& arg) { return NumberReader(arg.type).integer(arg.constant->as<uint64_t>()); }

Overload compare_with_integer(unsigned orders, Type type, Int128 constant) {
  const Int128 lowest = lowest_of(type);
  const Int128 highest = highest_of(type);
  if (orders == kUnequal && constant >= lowest && constant <= highest) {
    return in_wrapping_range(static_cast<uint64_t>(constant + 1), static_cast<uint64_t>(constant - 1));
  }
  const int excluded = orders & kEqual ? 0 : 1;
  return in_integer_range(type, orders & kLess ? lowest : constant + excluded,
                          orders & kGreater ? highest : constant - excluded);
}

template <class T>
Overload compare_alike(unsigned orders, float cost) {
  if constexpr (!std::is_arithmetic_v<T>) {
    if (orders == kEqual || orders == kUnequal) {
      return lift_test([wanted = orders == kEqual](const T& a, const T& b) { return (a == b) == wanted; }, cost);
    }
  }
  return lift_test([orders](const T& a, const T& b) { return (order_bit(a, b) & orders) != 0; }, cost);
}

bool are_comparable(Type a, Type b) {
  return a != kPacket && !a->element && !b->element && (converts(a, b) || converts(b, a));
}

std::optional<Overload> resolve_between(Arguments args) {
  if (args.size() != 3) return std::nullopt;
  const Argument with_high[] = {args[0], args[2]};
  const std::optional<Overload> above = resolve_comparison(kGreater | kEqual, args.first(2));
  const std::optional<Overload> below = resolve_comparison(kLess | kEqual, with_high);
  if (!above || !below) return std::nullopt;
  if (is_whole(args[0].type) && is_whole_constant(args[1]) && is_whole_constant(args[2])) {
    return in_integer_range(args[0].type, whole_constant(args[1]), whole_constant(args[2]));
  }
  return condition(
      [above = above->select, below = below->select](const Call& call, Row* passed) {
        const Column columns[] = {call.args[0], call.args[2]};
        return below({columns, {passed, above(call, passed)}, call.arena, call.report}, passed);
      },
      above->cost + below->cost);
}

bool define_comparison(const char* signature, const char* help, unsigned orders) {
  return define(signature, help, [orders](Arguments args) {
    return resolve_over_lists([orders](Arguments each) { return resolve_comparison(orders, each); }, args, 2,
                              orders == kUnequal ? Quantifier::All : Quantifier::Any);
  });
}

const bool kComparisonsDefined[] = {
    define_comparison("a == b", "Equal; an address equals any net that contains it; false if either is null", kEqual),
    define_comparison("a != b", "Not equal; for a list, no element is; false if either is null", kUnequal),
    define_comparison("a < b", "Less", kLess),
    define_comparison("a <= b", "Less or equal", kLess | kEqual),
    define_comparison("a > b", "Greater", kGreater),
    define_comparison("a >= b", "Greater or equal", kGreater | kEqual),
    define("_between", "", [](Arguments args) { return resolve_over_lists(resolve_between, args, 1); }),
};

}  // namespace

std::optional<Overload> resolve_comparison(unsigned orders, Arguments args) {
  if (args.size() != 2 || !are_comparable(args[0].type, args[1].type)) return std::nullopt;
  const Type left = args[0].type;
  const Type right = args[1].type;
  if (left->kind == Kind::Null || right->kind == Kind::Null) return never_holds();
  if (is_whole(left) && is_whole_constant(args[1])) return compare_with_integer(orders, left, whole_constant(args[1]));
  if ((is_whole_constant(args[0]) && is_whole(right)) || (left == kNet && right == kAddr)) {
    const Argument swapped[] = {args[1], args[0]};
    return with_swapped_operands(resolve_comparison(mirrored(orders), swapped).value());
  }
  if (left == kAddr && right == kNet) {
    return lift_test([orders](const Addr& a,
                              const Net& b) { return ((b.contains(a) ? kEqual : order_bit(a, b.base)) & orders) != 0; },
                     2);
  }
  if (left->storage != right->storage) {
    return lift_test([orders, a = NumberReader(left), b = NumberReader(right)](
                         uint64_t x, uint64_t y) { return (order_bit(a(x), b(y)) & orders) != 0; },
                     3);
  }
  switch (left->storage) {
    case Storage::Bool: return compare_alike<bool>(orders, 1);
    case Storage::Int: return compare_alike<int64_t>(orders, 1);
    case Storage::UInt: return compare_alike<uint64_t>(orders, 1);
    case Storage::Float: return compare_alike<double>(orders, 1);
    case Storage::Addr: return compare_alike<Addr>(orders, 1);
    case Storage::Net: return compare_alike<Net>(orders, 2);
    case Storage::Flow: return compare_alike<Flow>(orders, 2);
    default: return compare_alike<Bytes>(orders, 3);
  }
}

}  // namespace tq
