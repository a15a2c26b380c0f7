// The operators + - * / // % & << >>, and bit_xor and bin, on numbers, times and durations.
#include "functions/numbers.h"

namespace tq {
namespace {

// An operator on integers of any sign and size. Null means that there is no result, as in a division by zero.
using WideOperator = std::optional<Int128> (*)(Int128 a, Int128 b);
// The result's bits, given the operands' when both have fewer than 64.
using BitsRule = unsigned (*)(unsigned a, unsigned b);

constexpr Int128 kTooLarge = Int128{1} << 100;

Kernel wide_kernel(WideOperator op, Type left, Type right, Type result) {
  return lift([op, result, a = NumberReader(left), b = NumberReader(right)](const Call& call, uint64_t x, uint64_t y) {
    const std::optional<Int128> value = op(a.integer(x), b.integer(y));
    return value ? narrow(*value, result, call.report) : std::nullopt;
  });
}

// A kernel that tries `fast`, which computes in 64 bits and says whether it could. A batch in which it once could
// not is done again by `wide`.
template <class Fast>
Kernel fast_kernel(Fast fast, Kernel wide) {
  return [fast, wide = std::move(wide)](const Call& call, ColumnBuffer& out) {
    const lifting::Input<int64_t> a(call.args[0]);
    const lifting::Input<int64_t> b(call.args[1]);
    auto* cells = out.as<int64_t>();
    uint8_t* nulls = out.nulls();
    bool failed = false;
    for (const Row row : call.rows) {
      const uint8_t is_null = a.nulls[row] | b.nulls[row];
      int64_t value = 0;
      failed |= !fast(a.cells[row], b.cells[row], value) && !is_null;
      cells[row] = value & (int64_t{is_null} - 1);
      nulls[row] = is_null;
    }
    out.set_never_null(!failed && a.nulls == kNoNulls && b.nulls == kNoNulls);
    if (failed) wide(call, out);
  };
}

struct TimeRule {
  Type left;
  Type right;
  Type result;
};

struct IntegerOperator {
  WideOperator wide;
  std::function<Kernel(Kernel wide)> speed_up;
  BitsRule bits;
  std::vector<TimeRule> times;
};

unsigned result_bits(const std::string& name, BitsRule rule, Arguments args) {
  const auto bits_of = [](const Argument& arg) -> unsigned {
    return arg.constant ? std::bit_width(arg.constant->as<uint64_t>()) : arg.bits;
  };
  const unsigned a = bits_of(args[0]);
  const unsigned b = bits_of(args[1]);
  if (name == "&") return std::min(a, b);
  if (name == "%") return b;
  if (name == "<<" && args[1].constant && b < 7) return std::min<unsigned>(64, a + args[1].constant->as<int64_t>());
  return rule && a < 64 && b < 64 ? std::min(64U, rule(a, b)) : 64;
}

std::optional<Overload> resolve_integers(const std::string& name, const IntegerOperator& op, Arguments args) {
  if (args.size() != 2) return std::nullopt;
  const auto as_integer = [](Type type) { return type != kUInt && converts(type, kInt) ? kInt : type; };
  const Type left = as_integer(args[0].type);
  const Type right = as_integer(args[1].type);
  Overload overload;
  if (left->is_integer() && right->is_integer()) {
    // The difference of two counters may well be negative.
    const bool is_signed = (left == kInt && right == kInt) || (name == "-" && right == kUInt);
    overload = {.result = is_signed ? kInt : kUInt, .parameters = {left, right}};
    overload.bits = result_bits(name, op.bits, args);
  } else {
    const auto rule = std::ranges::find_if(op.times, [&](const TimeRule& each) {
      return converts(args[0].type, each.left) && converts(args[1].type, each.right);
    });
    if (rule == op.times.end()) return std::nullopt;
    overload = {.result = rule->result, .parameters = {rule->left, rule->right}};
  }
  overload.kernel = wide_kernel(op.wide, overload.parameters[0], overload.parameters[1], overload.result);
  if (left != kUInt && right != kUInt) overload.kernel = op.speed_up(std::move(overload.kernel));
  return overload;
}

template <class Fast>
void define_integers(const std::string& name, const char* signature, const char* help, WideOperator wide, Fast fast,
                     BitsRule bits, std::vector<TimeRule> times = {}) {
  const IntegerOperator op{wide, [fast](Kernel slow) { return fast_kernel(fast, std::move(slow)); }, bits,
                           std::move(times)};
  define(signature, help, [name, op](Arguments args) { return resolve_integers(name, op, args); });
}

using Wide = std::optional<Int128>;

void define_sums_and_products() {
  define_integers(
      "+", "a + b", "The sum of numbers, or of a time or duration and a duration",
      [](Int128 a, Int128 b) -> Wide { return a + b; },
      [](int64_t a, int64_t b, int64_t& r) { return !__builtin_add_overflow(a, b, &r); },
      [](unsigned a, unsigned b) { return std::max(a, b) + 1; },
      {{kDuration, kDuration, kDuration}, {kTime, kDuration, kTime}, {kDuration, kTime, kTime}});
  define_integers(
      "-", "a - b", "The difference; that of two times is a duration", [](Int128 a, Int128 b) -> Wide { return a - b; },
      [](int64_t a, int64_t b, int64_t& r) { return !__builtin_sub_overflow(a, b, &r); }, nullptr,
      {{kDuration, kDuration, kDuration}, {kTime, kTime, kDuration}, {kTime, kDuration, kTime}});
  define_integers(
      "*", "a * b", "The product of numbers, or of a duration and a number",
      [](Int128 a, Int128 b) -> Wide {
        const auto size = [](Int128 x) { return static_cast<UInt128>(x < 0 ? -x : x); };
        return size(a) * size(b) > UInt128{kTooLarge} ? kTooLarge : a * b;
      },
      [](int64_t a, int64_t b, int64_t& r) { return !__builtin_mul_overflow(a, b, &r); },
      [](unsigned a, unsigned b) { return a + b; }, {{kDuration, kInt, kDuration}, {kInt, kDuration, kDuration}});
  define("+", "", {kFloat, kFloat}, kFloat, [](double a, double b) { return if_finite(a + b); });
  define("-", "", {kFloat, kFloat}, kFloat, [](double a, double b) { return if_finite(a - b); });
  define("*", "", {kFloat, kFloat}, kFloat, [](double a, double b) { return if_finite(a * b); });
  define("*", "", {kDuration, kFloat}, kDuration, [](const Call& call, int64_t a, double b) {
    return narrow(std::round(static_cast<Number>(a) * b), kDuration, call.report);
  });
  define("*", "", {kFloat, kDuration}, kDuration, [](const Call& call, double a, int64_t b) {
    return narrow(std::round(static_cast<Number>(b) * a), kDuration, call.report);
  });
  const auto negate = [](const Call& call, int64_t x) { return narrow(-Int128{x}, kInt, call.report); };
  define("-", "", {kInt}, kInt, negate);
  define("-", "", {kUInt}, kInt, [](const Call& call, uint64_t x) { return narrow(-Int128{x}, kInt, call.report); });
  define("-", "", {kDuration}, kDuration, negate);
  define("-", "", {kFloat}, kFloat, [](double x) { return 0 - x; });
}

void define_divisions() {
  define("a / b", "The quotient as a float, or a duration divided by a number; null if b is 0", {kFloat, kFloat},
         kFloat, [](double a, double b) { return if_finite(a / b); });
  define("/", "", {kDuration, kDuration}, kFloat,
         [](int64_t a, int64_t b) { return if_finite(static_cast<double>(a) / static_cast<double>(b)); });
  define("/", "", {kDuration, kFloat}, kDuration, [](const Call& call, int64_t a, double b) {
    return b == 0 ? std::nullopt : narrow(std::round(static_cast<Number>(a) / b), kDuration, call.report);
  });
  define_integers(
      "//", "a // b", "The quotient, rounded down", [](Int128 a, Int128 b) { return b ? floor_divide(a, b) : Wide(); },
      [](int64_t a, int64_t b, int64_t& r) { return b > 0 && (r = floor_divide(a, b), true); },
      [](unsigned a, unsigned) { return a; }, {{kDuration, kDuration, kInt}, {kDuration, kInt, kDuration}});
  define("//", "", {kFloat, kFloat}, kFloat, [](double a, double b) { return if_finite(std::floor(a / b)); });
  define_integers(
      "%", "a % b", "The remainder of //, which has the sign of b",
      [](Int128 a, Int128 b) { return b ? a - floor_divide(a, b) * b : Wide(); },
      [](int64_t a, int64_t b, int64_t& r) { return b > 0 && (r = a % b + (a % b < 0 ? b : 0), true); }, nullptr,
      {{kDuration, kDuration, kDuration}, {kTime, kDuration, kDuration}});
  define("%", "", {kFloat, kFloat}, kFloat, [](double a, double b) {
    const double rest = std::fmod(a, b);
    return if_finite(rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest);
  });
  define_integers(
      "bin", "bin(x, step)", "A number, time or duration rounded down to a multiple of step",
      [](Int128 a, Int128 b) { return b > 0 ? floor_divide(a, b) * b : Wide(); },
      [](int64_t a, int64_t b, int64_t& r) { return a >= 0 && b > 0 && (r = a - a % b, true); },
      [](unsigned a, unsigned) { return a; }, {{kDuration, kDuration, kDuration}, {kTime, kDuration, kTime}});
  define("bin", "", {kFloat, kFloat}, kFloat, [](double x, double step) {
    if (step <= 0) return std::optional<double>();
    // Decimal steps are not exact in binary, yet bin(0.3, 0.1) should be 0.3.
    const double steps = x / step;
    const double nearest = std::round(steps);
    const double count = std::abs(steps - nearest) <= std::abs(steps) * 0x1p-51 ? nearest : std::floor(steps);
    const double per_unit = 1 / step;
    return if_finite(per_unit == std::round(per_unit) ? count / per_unit : count * step);
  });
}

void define_bit_operators() {
  define_integers(
      "&", "a & b", "The bits set in both", [](Int128 a, Int128 b) -> Wide { return a & b; },
      [](int64_t a, int64_t b, int64_t& r) { return r = a & b, true; }, nullptr);
  define_integers(
      "bit_xor", "bit_xor(a, b)", "The bits set in exactly one", [](Int128 a, Int128 b) -> Wide { return a ^ b; },
      [](int64_t a, int64_t b, int64_t& r) { return r = a ^ b, true; },
      [](unsigned a, unsigned b) { return std::max(a, b); });
  define_integers(
      "<<", "a << b", "a times 2 to the power b",
      [](Int128 a, Int128 b) {
        return b < 0 ? Wide() : a == 0 ? 0 : b > 63 ? kTooLarge : a * (Int128{1} << b);
      },
      [](int64_t a, int64_t b, int64_t& r) { return b >= 0 && b < 63 && !__builtin_mul_overflow(a, 1LL << b, &r); },
      nullptr);
  define_integers(
      ">>", "a >> b", "a divided by 2 to the power b, rounded down",
      [](Int128 a, Int128 b) { return b < 0 ? Wide() : a >> std::min<Int128>(b, 64); },
      [](int64_t a, int64_t b, int64_t& r) { return r = a >> (b & 63), b >= 0 && b < 64; },
      [](unsigned a, unsigned) { return a; });
}

const bool kArithmeticDefined = (define_sums_and_products(), define_divisions(), define_bit_operators(), true);

}  // namespace
}  // namespace tq
