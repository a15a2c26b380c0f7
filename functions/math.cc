// Functions of numbers.
#include "base/cpu.h"
#include "base/hash.h"
#include "functions/numbers.h"
#include "types/cell_ops.h"

namespace tq {
namespace {

void define_rounding(const char* signature, const char* help, double (*round)(double)) {
  define(signature, help, {kFloat}, kInt,
         [round](const Call& call, double x) { return narrow(Number{round(x)}, kInt, call.report); });
  for (const Type type : {kInt, kUInt}) define(signature, "", {type}, type, [](int64_t x) { return x; });
}

// For two integers, with no branch on which is the greater. A null is zero, as the result is if both are.
Kernel extreme_of_two(int sign) {
  return [sign](const Call& call, ColumnBuffer& out) {
    const Column a = call.args[0];
    const Column b = call.args[1];
    auto* cells = out.as<int64_t>();
    uint8_t* nulls = out.nulls();
    for (const size_t row : call.rows) {
      const int64_t x = a.as<int64_t>()[row];
      const int64_t y = b.as<int64_t>()[row];
      const int64_t takes_y = -static_cast<int64_t>(a.nulls[row] | (((y > x) == (sign > 0)) & !b.nulls[row]));
      cells[row] = (y & takes_y) | (x & ~takes_y);
      nulls[row] = a.nulls[row] & b.nulls[row];
    }
  };
}

// least() and greatest(): `sign` is that of compare_cells() for a better value.
std::optional<Overload> resolve_extreme(int sign, Arguments args) {
  const Type type = common_type(args);
  if (args.size() < 2 || !type || type == kPacket) return std::nullopt;
  Kernel kernel = [sign, type](const Call& call, ColumnBuffer& out) {
    for (const Row row : call.rows) {
      const void* best = nullptr;
      for (const Column& arg : call.args) {
        if (!arg.nulls[row] && (!best || compare_cells(type, arg.cell(row), best) * sign > 0)) best = arg.cell(row);
      }
      std::memcpy(out.cell(row), best ? best : call.args[0].cell(row), type->width);
      out.nulls()[row] = !best;
    }
  };
  if (args.size() == 2 && type->storage == Storage::Int) kernel = extreme_of_two(sign);
  return Overload{type, kernel, std::vector(args.size(), type), {}, std::ranges::max(args, {}, &Argument::bits).bits,
                  5};
}

std::optional<Overload> resolve_hash(Arguments args) {
  if (args.empty()) return std::nullopt;
  const auto kernel = [](const Call& call, ColumnBuffer& out) {
    // A column at a time, since each row's steps wait for one another.
    uint64_t* hashes = out.as<uint64_t>();
    uint8_t* all_null = out.nulls();
    for (const Row row : call.rows) out.set_null(row);
    for (const Column arg : call.args) {
      const bool is_word = arg.type->storage == Storage::Int || arg.type->storage == Storage::UInt;
      for (const size_t row : call.rows) {
        const uint64_t hash = is_word ? opaque(hash_word(arg.as<uint64_t>()[row], hashes[row]))
                                      : hash_cell(arg.type, arg.cell(row), hashes[row]);
        hashes[row] = arg.nulls[row] ? hashes[row] + 1 : hash;
        all_null[row] &= arg.nulls[row];
      }
    }
    for (const Row row : call.rows) hashes[row] = all_null[row] ? 0 : hashes[row] >> 1;
  };
  return Overload{.result = kInt, .kernel = kernel, .bits = 63, .cost = 5};
}

std::optional<int64_t> sequence_difference(uint64_t a, uint64_t b, int64_t bits) {
  if (bits < 1 || bits > 64) return std::nullopt;
  return static_cast<int64_t>((a - b) << (64 - bits)) >> (64 - bits);
}

std::optional<Overload> resolve_seq_diff(Arguments args) {
  if (args.size() < 2 || args.size() > 3) return std::nullopt;
  Overload overload{kInt};
  for (const Argument& arg : args) {
    if (!converts(arg.type, kInt)) return std::nullopt;
    overload.parameters.push_back(arg.type == kUInt ? kUInt : kInt);
  }
  if (args.size() == 3 && args[2].constant && !sequence_difference(0, 0, args[2].constant->as<int64_t>())) {
    throw ArgumentError(2, "a sequence number has 1 to 64 bits");
  }
  overload.kernel = args.size() == 2
                        ? lift([](uint64_t a, uint64_t b) { return sequence_difference(a, b, 32); })
                        : lift([](uint64_t a, uint64_t b, int64_t bits) { return sequence_difference(a, b, bits); });
  return overload;
}

void define_math() {
  const auto magnitude = [](const Call& call, int64_t x) { return narrow(x < 0 ? -Int128{x} : x, kInt, call.report); };
  define("abs(x)", "The magnitude of a number or duration", {kInt}, kInt, magnitude);
  define("abs", "", {kDuration}, kDuration, magnitude);
  define("abs", "", {kUInt}, kUInt, [](int64_t x) { return x; });
  define("abs", "", {kFloat}, kFloat, [](double x) { return std::abs(x); });
  define_rounding("round(x[, digits])", "The nearest integer, halves away from zero; or a float of that many decimals",
                  [](double x) { return std::round(x); });
  define("round", "", {kFloat, kInt}, kFloat, [](double x, int64_t digits) {
    const double scale = std::pow(10.0, std::abs(static_cast<double>(digits)));
    if (digits < 0 && std::isinf(scale)) return 0.0;
    return if_finite(digits < 0 ? std::round(x / scale) * scale : std::round(x * scale) / scale).value_or(x) + 0.0;
  });
  define_rounding("floor(x)", "The greatest integer that is not above x", [](double x) { return std::floor(x); });
  define_rounding("ceil(x)", "The least integer that is not below x", [](double x) { return std::ceil(x); });
  define("log2(x)", "The logarithm to base 2; null unless x is positive", {kFloat}, kFloat,
         [](double x) { return if_finite(std::log2(x)); }, {.cost = 5});
  define("log10(x)", "The logarithm to base 10; null unless x is positive", {kFloat}, kFloat,
         [](double x) { return if_finite(std::log10(x)); }, {.cost = 5});
  define("sqrt(x)", "The square root; null if x is negative", {kFloat}, kFloat,
         [](double x) { return if_finite(std::sqrt(x)); }, {.cost = 3});
  define("pow(x, y)", "x to the power y, as a float", {kFloat, kFloat}, kFloat,
         [](double x, double y) { return if_finite(std::pow(x, y)); }, {.cost = 15});
  const auto seconds = [](int64_t x) { return static_cast<double>(static_cast<Number>(x) / 1e9L); };
  define("seconds(d)", "A duration in seconds, or a time in seconds since 1970, as a float", {kDuration}, kFloat,
         seconds);
  define("seconds", "", {kTime}, kFloat, seconds);
  define("least(a, b, ...)", "The smallest argument that is not null",
         [](Arguments args) { return resolve_extreme(-1, args); });
  define("greatest(a, b, ...)", "The largest argument that is not null",
         [](Arguments args) { return resolve_extreme(1, args); });
  define("hash(x, ...)", "A non-negative 63-bit hash, the same in every run", resolve_hash);
  define("seq_diff(a, b[, bits])", "Signed a - b for counters that wrap around, of 32 bits by default",
         resolve_seq_diff);
}

const bool kMathDefined = (define_math(), true);

}  // namespace
}  // namespace tq
