#include "records/dates.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include "base/ascii.h"
#include "types/text.h"

namespace tq {
namespace {

// From 1; 0 if it is no month's name in English, or its first three letters or more.
int month_named(const std::string& word) {
  static constexpr std::string_view kMonths[] = {"january", "february", "march",     "april",   "may",      "june",
                                                 "july",    "august",   "september", "october", "november", "december"};
  const std::string lower = lower_case(word);
  for (int i = 0; i < 12 && lower.size() >= 3; ++i) {
    if (kMonths[i].starts_with(lower)) return i + 1;
  }
  return 0;
}

// As ISO 8601 has it, with its `T`; nothing if it is no time of day.
std::optional<std::string> iso_time_of_day(const std::string& text) {
  static const RE2 clock(
      R"((?:,? +|T)(\d\d?):(\d\d)(:\d\d(?:\.\d+)?)?(?:[ \x{202f}]?([aApP])[mM])? ?(Z|UTC|GMT|[-+]\d\d:\d\d)?)");
  int hour = 0;
  std::string minute, second, half, zone;
  if (text.empty()) return "";
  if (!RE2::FullMatch(text, clock, &hour, &minute, &second, &half, &zone) || (!half.empty() && hour > 12))
    return std::nullopt;
  if (!half.empty()) hour = hour % 12 + (lower_case(half) == "p" ? 12 : 0);
  return fmt::format("T{:02}:{}{}{}", hour, minute, second.empty() ? ":00" : second, zone.size() == 3 ? "Z" : zone);
}

std::optional<int64_t> parse_iso(const std::string& text, const TimeZone& zone) {
  const std::optional<Value> time = parse_value(type_of(Kind::Time), text, zone);
  return time ? std::optional(time->as<int64_t>()) : std::nullopt;
}

}  // namespace

std::optional<int64_t> parse_date(const std::string& text, DateOrder order, const TimeZone& zone) {
  static const RE2 date(R"((\d{1,4}|[A-Za-z]+)([-/. ]|\. )(\d\d?|[A-Za-z]+)(?:[-/. ]|[,.] )(\d{1,4})(.*))");
  std::string first, separator, second, third, rest;
  if (!RE2::FullMatch(text, date, &first, &separator, &second, &third, &rest)) return std::nullopt;
  if (first.size() == 4 && !std::isalpha(first[0])) order = DateOrder::YearMonthDay;
  const std::string& year = order == DateOrder::YearMonthDay ? first : third;
  const bool is_month_first = std::isalpha(first[0]) || (order == DateOrder::MonthDayYear && !std::isalpha(second[0]));
  const std::string& month = is_month_first ? first : second;
  const std::string& day = order == DateOrder::YearMonthDay ? third : is_month_first ? second : first;
  const bool is_named = std::isalpha(month[0]);
  if (!std::isdigit(year[0]) || !std::isdigit(day[0]) || day.size() > 2) return std::nullopt;
  // No one puts the month first between dots, or a short year before a month's name. And 1.2.10 is a version.
  if (!is_named && (separator == " " || (is_month_first && separator[0] == '.'))) return std::nullopt;
  if (year.size() != 4 && (year.size() != 2 || (is_named ? order == DateOrder::YearMonthDay : separator != "/")))
    return std::nullopt;
  // POSIX has two digits stand for 1969 to 2068.
  const int full_year = std::stoi(year) + (year.size() == 4 ? 0 : year < "69" ? 2000 : 1900);
  const std::optional<std::string> time_of_day = iso_time_of_day(rest);
  if (!time_of_day) return std::nullopt;
  return parse_iso(fmt::format("{:04}-{:02}-{:0>2}{}", full_year, is_named ? month_named(month) : std::stoi(month), day,
                               *time_of_day),
                   zone);
}

void DateOrderFinder::add(const std::string& text, const TimeZone& zone) {
  has_cells_ = true;
  std::array<std::optional<int64_t>, kOrders> times;
  for (size_t i = 0; i < kOrders; ++i) {
    if (fits_[i]) times[i] = parse_date(text, static_cast<DateOrder>(i), zone);
    fits_[i] = times[i].has_value();
  }
  for (size_t i = 0; i < kOrders; ++i) {
    if (doubts_[i].empty() && times[i] != times[(i + 1) % kOrders]) doubts_[i] = text;
  }
}

std::optional<DateOrder> DateOrderFinder::order() const {
  const auto* fitting = std::ranges::find(fits_, true);
  if (!has_cells_ || fitting == fits_.end() || !ambiguity().empty()) return std::nullopt;
  return static_cast<DateOrder>(fitting - fits_.begin());
}

std::string DateOrderFinder::ambiguity() const {
  static constexpr const char* kNames[] = {"day/month/year", "month/day/year", "year/month/day"};
  for (size_t i = 0; i < kOrders; ++i) {
    const size_t next = (i + 1) % kOrders;
    if (fits_[i] && fits_[next] && !doubts_[i].empty())
      return fmt::format("`{}` could be {} or {}", doubts_[i], kNames[i], kNames[next]);
  }
  return {};
}

}  // namespace tq
