#include "output/charts/axis.h"

#include <cmath>

#include "output/readable_text.h"

namespace tq {
namespace {

// The least of 1, 2, 5, 10 and so on that is at least `least`.
double round_step(double least) {
  const double power = std::pow(10, std::floor(std::log10(least)));
  return power * (least <= power ? 1 : least <= 2 * power ? 2 : least <= 5 * power ? 5 : 10);
}

double round_duration(double least) {
  constexpr double kDay = 24.0 * kHour;
  if (least <= 10.0 * kSecond) return round_step(std::max(least, 1.0));
  for (const double seconds : {15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200}) {
    if (seconds * kSecond >= least) return seconds * kSecond;
  }
  return round_step(std::max(1.0, least / kDay)) * kDay;
}

// As much of an ISO time as tells ticks of that step apart.
std::string shortened_time(const std::string& iso, int64_t step, bool spans_days) {
  if (step >= 24 * kHour) return iso.substr(0, 10);
  if (spans_days) return iso.substr(5, 5) + ' ' + iso.substr(11, 5);
  if (step >= kSecond) return iso.substr(11, step >= 60 * kSecond ? 5 : 8);
  size_t decimals = 9;
  for (; step % 10 == 0; step /= 10) --decimals;
  return iso.substr(decimals > 3 ? 17 : 11, (decimals > 3 ? 3 : 9) + decimals);
}

}  // namespace

Axis amount_axis(const Field& field, double low, double high, size_t steps) {
  constexpr double kLargest = 1e300;
  low = std::clamp(low, -kLargest, 0.0);
  high = std::clamp(high, 0.0, kLargest);
  if (high - low < 1 / kLargest) high = low + 1;
  const double least = (high - low) / static_cast<double>(steps);
  const double step = field.type->kind == Kind::Duration
                          ? round_duration(least)
                          : round_step(std::max(least, field.type->is_integer() ? 1.0 : 0));
  const int64_t first = std::llround(std::floor(low / step));
  const int64_t last = std::llround(std::ceil(high / step));
  Axis axis{static_cast<double>(first) * step, static_cast<double>(last) * step};
  for (int64_t i = first; i <= last; ++i) {
    const double at = static_cast<double>(i) * step;
    std::string& label = axis.ticks.emplace_back(Axis::Tick{at, readable_amount(field, at)}).label;
    if (const size_t zero = label.find(".0 "); zero != label.npos) label.erase(zero, 2);
  }
  return axis;
}

Axis time_axis(int64_t origin, int64_t first, int64_t last, size_t steps, const Style& style) {
  const auto place = [origin](Int128 time) { return static_cast<double>(time - origin); };
  Axis axis{place(first), std::max(place(last), place(first) + 1)};
  const auto step =
      static_cast<int64_t>(std::min(round_duration((axis.high - axis.low) / static_cast<double>(steps)), 9e18));
  ExactText exact(style);
  const auto text_of = [&](int64_t time) {
    std::string text;
    exact.append(type_of(Kind::Time), &time, text);
    return text;
  };
  const Int128 zero = style.time == TimeStyle::Relative ? style.first_time()
                      : style.time == TimeStyle::Iso    ? -style.zone.offset_at(first)
                                                        : 0;
  for (Int128 time = first + ((zero - first) % step + step) % step; time <= last; time += step) {
    const std::string text = text_of(static_cast<int64_t>(time));
    axis.ticks.push_back({place(time), style.time == TimeStyle::Iso
                                           ? shortened_time(text, step, axis.high - axis.low >= 24.0 * kHour)
                                           : without_trailing_zeros(text)});
  }
  axis.title = without_trailing_zeros(text_of(first)) + " to " + without_trailing_zeros(text_of(last));
  return axis;
}

}  // namespace tq
