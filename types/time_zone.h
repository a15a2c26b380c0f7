// A time zone, for printing times, reading those without an offset, and starting windows of whole hours and days.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

namespace tq {

constexpr int64_t kSecond = 1'000'000'000;
constexpr int64_t kHour = 3600 * kSecond;

// "+05:30", "-0800" or "+02", in nanoseconds.
std::optional<int64_t> parse_utc_offset(std::string_view text);

// Cheap to copy. Times are nanoseconds; a local time counts them from 1970-01-01 00:00 on the zone's wall clock.
class TimeZone {
 public:
  // UTC, whatever TZ says.
  TimeZone() = default;
  // An IANA name, "UTC", "local" or an offset such as "+05:30". Throws UsageError.
  static TimeZone named(const std::string& name);

  bool is_utc() const { return !rules_; }
  // Local time minus UTC, at an instant.
  int64_t offset_at(int64_t time) const;
  // The instant of a local time: the earlier if there are two, and the moment of the change if there is none.
  int64_t from_local(int64_t local) const;

 private:
  struct Rules;
  std::shared_ptr<const Rules> rules_;
};

}  // namespace tq
