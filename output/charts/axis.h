// The range of a chart's axis, and its ticks at round values.
#pragma once

#include "output/exact_text.h"

namespace tq {

struct Axis {
  struct Tick {
    double at = 0;
    std::string label;
  };

  // From 0 at `low` to 1 at `high`.
  double share_of(double value) const { return (value - low) / (high - low); }

  double low = 0;
  double high = 1;
  std::vector<Tick> ticks;
  std::string title;
};

// It takes in zero, and ends at ticks, of which it has at most `steps` + 2.
Axis amount_axis(const Field& field, double low, double high, size_t steps);
// Its values count nanoseconds from `origin`.
Axis time_axis(int64_t origin, int64_t first, int64_t last, size_t steps, const Style& style);

}  // namespace tq
