// Functions of strings and bytes.
#include <array>
#include <charconv>

#include "functions/numbers.h"
#include "types/text.h"

namespace tq {
namespace {

// Changes the case of the 26 letters from `first`.
Bytes flip_case(Bytes text, uint8_t first, Arena& arena) {
  auto* flipped = arena.array<uint8_t>(text.size);
  for (size_t i = 0; i < text.size; ++i) flipped[i] = text[i] ^ (static_cast<uint8_t>(text[i] - first) < 26 ? 0x20 : 0);
  return {flipped, text.size};
}

void concatenate(const Call& call, ColumnBuffer& out) {
  std::string text;
  for (const Row row : call.rows) {
    text.clear();
    bool any_null = false;
    for (const Column& arg : call.args) {
      if (arg.nulls[row]) {
        any_null = true;
      } else if (arg.type->storage == Storage::Bytes) {
        text += arg.as<Bytes>()[row].text();
      } else {
        append_text(arg.type, arg.cell(row), text);
      }
    }
    any_null ? out.set_null(row) : out.set(row, call.arena.copy(text));
  }
}

std::optional<Overload> resolve_concat(Arguments args) {
  const auto has = [&](Type type) { return std::ranges::find(args, type, &Argument::type) != args.end(); };
  if (args.empty() || has(kPacket)) return std::nullopt;
  return Overload{.result = has(kBytes) ? kBytes : kString, .kernel = concatenate, .cost = 30};
}

std::optional<Bytes> last_labels(Bytes name, int64_t labels) {
  if (labels < 1) return std::nullopt;
  if (name.text().ends_with('.')) --name.size;
  size_t start = name.size;
  while (start > 0 && (name[start - 1] != '.' || --labels > 0)) --start;
  return name.from(start);
}

std::string hex_of_integer(Int128 value) {
  char digits[16];
  char* end = std::to_chars(digits, digits + 16, static_cast<uint64_t>(value < 0 ? -value : value), 16).ptr;
  return (value < 0 ? "-0x" : "0x") + std::string(digits, end);
}

double entropy_of(Bytes bytes) {
  std::array<uint32_t, 256> counts{};
  for (size_t i = 0; i < bytes.size; ++i) ++counts[bytes[i]];
  double bits = 0;
  for (const uint32_t count : counts) {
    const double share = count / static_cast<double>(std::max<size_t>(bytes.size, 1));
    if (count) bits -= share * std::log2(share);
  }
  return bits;
}

void define_string_functions() {
  define("lower(s)", "The string with its ASCII letters in lower case", {kString}, kString,
         [](const Call& call, Bytes text) { return flip_case(text, 'A', call.arena); }, {.cost = 10});
  define("upper(s)", "The string with its ASCII letters in upper case", {kString}, kString,
         [](const Call& call, Bytes text) { return flip_case(text, 'a', call.arena); }, {.cost = 10});
  define("concat(a, b, ...)", "The arguments joined, each as it prints; null if one is", resolve_concat);
  define("domain(name, labels)", "The last labels of a name: domain(\"a.b.org\", 2) is \"b.org\"", {kString, kInt},
         kString, [](Bytes name, int64_t labels) { return last_labels(name, labels); }, {.cost = 10});
  define("hex(x)", "An integer as 0x1f, or the bytes of a string or bytes as pairs of digits", {kInt}, kString,
         [](int64_t x) { return hex_of_integer(x); }, {.cost = 20});
  define("hex", "", {kUInt}, kString, [](uint64_t x) { return hex_of_integer(x); }, {.cost = 20});
  const auto hex_of_bytes = [](Bytes bytes) {
    std::string text;
    append_text(kBytes, &bytes, text);
    return text;
  };
  define("hex", "", {kBytes}, kString, hex_of_bytes, {.cost = 50});
  define("entropy(x)", "The Shannon entropy of a string or bytes, from 0 to 8 bits for each byte", {kBytes}, kFloat,
         [](Bytes bytes) { return entropy_of(bytes); }, {.cost = 500});
}

const bool kStringFunctionsDefined = (define_string_functions(), true);

}  // namespace
}  // namespace tq
