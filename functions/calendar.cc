#include "functions/calendar.h"

#include <chrono>

#include "base/saturate.h"
#include "functions/lift.h"

namespace tq {
namespace {

namespace chrono = std::chrono;

// A reading of the wall clock.
struct WallTime {
  explicit WallTime(int64_t local)
      : day(chrono::floor<chrono::days>(
            chrono::sys_seconds(chrono::floor<chrono::seconds>(chrono::nanoseconds(local))))),
        second_of_day((chrono::floor<chrono::seconds>(chrono::nanoseconds(local)) - day.time_since_epoch()).count()) {}
  chrono::year_month_day date() const { return day; }

  chrono::sys_days day;
  int64_t second_of_day;
};

struct CalendarPart {
  std::string_view name;
  const char* help;
  unsigned bits;
  int64_t (*of)(WallTime);
};

constexpr CalendarPart kCalendarParts[] = {
    {"year", "A time's year, in the zone of --tz", 12, [](WallTime t) -> int64_t { return int{t.date().year()}; }},
    {"month", "A time's month, 1 to 12, in the zone of --tz", 4,
     [](WallTime t) -> int64_t { return unsigned{t.date().month()}; }},
    {"day", "A time's day of the month, 1 to 31, in the zone of --tz", 5,
     [](WallTime t) -> int64_t { return unsigned{t.date().day()}; }},
    {"weekday", "A time's day of the week, 1 for Monday to 7 for Sunday, in the zone of --tz", 3,
     [](WallTime t) -> int64_t { return chrono::weekday(t.day).iso_encoding(); }},
    {"yearday", "A time's day of the year, 1 to 366, in the zone of --tz", 9,
     [](WallTime t) -> int64_t { return (t.day - chrono::sys_days(t.date().year() / 1 / 1)).count() + 1; }},
    {"hour", "A time's hour, 0 to 23, in the zone of --tz", 5, [](WallTime t) { return t.second_of_day / 3600; }},
    {"minute", "A time's minute, 0 to 59, in the zone of --tz", 6,
     [](WallTime t) { return t.second_of_day / 60 % 60; }},
    {"second", "A time's second, 0 to 59", 6, [](WallTime t) { return t.second_of_day % 60; }},
};

Overload part_in_zone(const CalendarPart& part, const TimeZone& zone) {
  const auto of = [read = part.of, zone](int64_t time) {
    return read(WallTime(saturated_add(time, zone.offset_at(time))));
  };
  return {.result = kInt, .kernel = lift(of), .parameters = {kTime}, .bits = part.bits, .cost = 20};
}

Overload bin_in_zone(const TimeZone& zone) {
  const auto bin = [zone](int64_t time, int64_t step) -> std::optional<int64_t> {
    if (step <= 0) return std::nullopt;
    return follows_zone(step, zone) ? floor_in_zone(time, step, zone) : floor_to(time, step);
  };
  return {.result = kTime, .kernel = lift(bin), .cost = 20};
}

const bool kCalendarDefined = std::ranges::all_of(kCalendarParts, [](const CalendarPart& part) {
  return define(std::string(part.name) + "(t)", part.help, accepting(part_in_zone(part, TimeZone())));
});

}  // namespace

int64_t floor_in_zone(int64_t time, int64_t step, const TimeZone& zone) {
  const int64_t offset = zone.offset_at(time);
  const int64_t local = floor_to(saturated_add(time, offset), step);
  // The hour that the wall clock repeats is an hour of its own, but part of the same day.
  return step > kHour ? zone.from_local(local) : saturated_subtract(local, offset);
}

std::optional<Overload> overload_in_zone(std::string_view name, std::span<const Type> args, const TimeZone& zone) {
  if (zone.is_utc() || args.empty() || args[0] != kTime) return std::nullopt;
  if (name == "bin" && args.size() == 2 && args[1] == kDuration) return bin_in_zone(zone);
  const auto* part = std::ranges::find(kCalendarParts, name, &CalendarPart::name);
  return part != std::end(kCalendarParts) && args.size() == 1 ? std::optional(part_in_zone(*part, zone)) : std::nullopt;
}

}  // namespace tq
