// How a result is shown as metrics: the contract between the compiler and output/metrics/.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

namespace tq {

// Columns are given by their places among those that the result's sink gets.
struct Gauges {
  std::vector<size_t> labels;
  std::vector<size_t> values;
  // The start of the row's window. Without it, the result has running totals, which previews give.
  std::optional<size_t> start_column;
  // The id of the row's window, if the sink is told when that closes.
  std::optional<size_t> window_column;
  // If not 0, a window starts at each step, and its rows have all come once the clock is more than `lag` past that.
  int64_t step = 0;
  int64_t lag = 0;
};

}  // namespace tq
