// One extension of each kind, for an invented protocol of thermometers.
#include <fmt/core.h>

#include <charconv>
#include <cmath>

#include "types/aggregates/adaptor.h"
#include "types/protocols/declare.h"

namespace tq {
namespace {

// A temperature, held in hundredths of a degree and sent as two signed bytes.
const Type kCelsius = register_type(
    "celsius", {.help = "A temperature, such as 21.50C",
                .format = [](int64_t cell) { return fmt::format("{:.2f}C", static_cast<double>(cell) / 100); },
                .parse = [](std::string_view text) -> std::optional<int64_t> {
                  double degrees = 0;
                  const char* end = std::from_chars(text.begin(), text.end(), degrees).ptr;
                  if (end == text.begin() || std::string_view(end, text.end()) != "C") return std::nullopt;
                  return std::llround(degrees * 100);
                },
                .wire_size = 2,
                .from_wire = [](const uint8_t* wire) -> int64_t { return static_cast<int16_t>(load_be16(wire)); }});
const bool kCastDefined = define_cast(kCelsius, "A temperature from text, or from hundredths of a degree");

// A new function, and a further meaning of an operator.
const bool kFunctionsDefined[] = {
    define("fahrenheit(t)", "A temperature in degrees Fahrenheit", {kCelsius}, kFloat,
           [](int64_t cell) { return static_cast<double>(cell * 9 + 16000) / 500; }),
    define("-", "", {kCelsius, kCelsius}, kCelsius, [](int64_t a, int64_t b) { return a - b; }),
};

// The greatest rise from any reading to a later one.
struct Rise {
  struct State {
    int64_t low, high, rise, count;
  };
  using Input = int64_t;

  void update(State& state, int64_t x, AggregateContext& context) const { merge(state, {x, x, 0, 1}, context); }
  void merge(State& a, const State& b, AggregateContext& /*context*/) const {
    if (a.count == 0 || b.count == 0) return void(a = a.count ? a : b);
    a = {std::min(a.low, b.low), std::max(a.high, b.high), std::max({a.rise, b.rise, b.high - a.low}),
         a.count + b.count};
  }
  std::optional<int64_t> finish(const State& state, AggregateContext& /*context*/) const {
    return state.count ? std::optional(state.rise) : std::nullopt;
  }
};
const bool kRiseDefined = define_aggregate("rise(t)", "The greatest rise of a temperature", [](Arguments args) {
  return args.size() == 1 && args[0].type == kCelsius ? std::optional(make_aggregate(kCelsius, Rise{})) : std::nullopt;
});

// A window predicate is a function that gives a bool.
const bool kPredicateDefined = define("ends_sweep(note)", "Whether a reading is the last of its sweep", {kString},
                                      kBool, [](Bytes note) { return note.text().ends_with('!'); });

// The type language cannot say "up to a NUL", so a hidden function does.
const bool kProtocolDefined[] = {
    define("_until_nul", "", {kBytes}, kString, [](Bytes bytes) { return bytes.first(bytes.text().find('\0')); }),
    register_protocol({"sensor", R"(
type sensor extends udp when udp.dstport == 7000 {   # A thermometer's report
  reading: celsius                                   # The temperature
  note = _until_nul(slice(this, 2))                  # The operator's note
})"}),
};

}  // namespace
}  // namespace tq
