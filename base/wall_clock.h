// The time of day, in the unit of a packet's time.
#pragma once

#include <chrono>
#include <cstdint>

namespace tq {

// In nanoseconds since 1970. It steps when the system's clock is set.
inline int64_t wall_clock_now() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

}  // namespace tq
