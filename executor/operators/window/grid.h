// Where fixed and stepped windows start and end.
#pragma once

#include "base/saturate.h"
#include "functions/calendar.h"
#include "plan/graph.h"

namespace tq {

class WindowGrid {
 public:
  WindowGrid(const TimeWindowSpec& spec, const TimeZone& zone)
      : size_(spec.size), step_(spec.step), zone_(spec.local ? zone : TimeZone()), by_wall_clock_(spec.step > kHour) {}

  // The latest start that is not after `time`.
  int64_t start_at(int64_t time) const {
    return zone_.is_utc() ? floor_to(time, step_) : floor_in_zone(time, step_, zone_);
  }
  int64_t start_after(int64_t start) const { return later_by(start, step_); }
  int64_t start_before(int64_t start) const { return start_at(saturated_subtract(start, 1)); }
  int64_t end_of(int64_t start) const { return later_by(start, size_); }

 private:
  int64_t later_by(int64_t start, int64_t span) const {
    if (zone_.is_utc() || !by_wall_clock_) return saturated_add(start, span);
    const int64_t local = floor_to(saturated_add(start, zone_.offset_at(start)), step_);
    return std::max(zone_.from_local(saturated_add(local, span)), saturated_add(start, 1));
  }

  int64_t size_;
  int64_t step_;
  TimeZone zone_;
  bool by_wall_clock_;
};

}  // namespace tq
