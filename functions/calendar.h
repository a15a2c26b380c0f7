// Times by the wall clock of a zone. A function's resolver does not know the run's zone, so the binder asks here.
#pragma once

#include "types/function.h"
#include "types/time_zone.h"

namespace tq {

// Whether steps of this length follow the zone's clock. Others are counted from the Unix epoch.
inline bool follows_zone(int64_t step, const TimeZone& zone) { return !zone.is_utc() && step % kHour == 0; }

// The latest start of a step that is not after `time`, by the zone's clock.
int64_t floor_in_zone(int64_t time, int64_t step, const TimeZone& zone);

// The function of that name and these arguments as it is in the zone; nothing if the zone is of no account to it.
std::optional<Overload> overload_in_zone(std::string_view name, std::span<const Type> args, const TimeZone& zone);

}  // namespace tq
