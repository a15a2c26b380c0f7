#include "types/time_zone.h"

#include <cctz/time_zone.h>

#include <algorithm>

#include "base/error.h"

namespace tq {

struct TimeZone::Rules {
  cctz::time_zone zone;
};

namespace {

int64_t whole_seconds(int64_t time) { return time / kSecond - (time % kSecond < 0); }

}  // namespace

std::optional<int64_t> parse_utc_offset(std::string_view text) {
  if (!text.starts_with('+') && !text.starts_with('-')) return {};
  std::string digits(text.substr(1));
  if (digits.size() == 5 && digits[2] == ':') digits.erase(2, 1);
  if (digits.size() == 2) digits += "00";
  if (digits.size() != 4 || digits.find_first_not_of("0123456789") != std::string::npos) return {};
  const int hours = std::stoi(digits) / 100;
  const int minutes = std::stoi(digits) % 100;
  if (hours > 23 || minutes > 59) return {};
  return (hours * kHour + minutes * (kHour / 60)) * (text[0] == '-' ? -1 : 1);
}

TimeZone TimeZone::named(const std::string& name) {
  TimeZone result;
  if (name == "UTC" || name == "utc" || name == "Z") return result;
  Rules rules;
  if (const auto offset = parse_utc_offset(name)) {
    rules.zone = cctz::fixed_time_zone(cctz::seconds(*offset / kSecond));
  } else if (name == "local") {
    rules.zone = cctz::local_time_zone();
  } else if (name.empty() || !cctz::load_time_zone(name, &rules.zone)) {
    throw UsageError("no time zone `" + name + "`\nhint: give a name such as Europe/Paris, `local`, or +05:30");
  }
  result.rules_ = std::make_shared<Rules>(rules);
  return result;
}

int64_t TimeZone::offset_at(int64_t time) const {
  if (!rules_) return 0;
  return rules_->zone.lookup(cctz::time_point<cctz::seconds>(cctz::seconds(whole_seconds(time)))).offset * kSecond;
}

int64_t TimeZone::from_local(int64_t local) const {
  if (!rules_) return local;
  const int64_t second = whole_seconds(local);
  const auto found = rules_->zone.lookup(cctz::civil_second() + second);
  const bool is_skipped = found.kind == cctz::time_zone::civil_lookup::SKIPPED;
  const __int128 shift = (is_skipped ? found.trans : found.pre).time_since_epoch().count() - second;
  const __int128 time = (is_skipped ? __int128{second} * kSecond : local) + shift * kSecond;
  return static_cast<int64_t>(std::clamp<__int128>(time, INT64_MIN, INT64_MAX));
}

}  // namespace tq
