// `tq explain`: the plan, what each operator keeps, and whether it all fits.
#pragma once

#include "optimizer/estimate.h"

namespace tq {

enum class ExplainFormat : uint8_t { Text, Dot, Json };

struct Measurement {
  double packets = 0;
  double seconds = 0;
  size_t peak_memory = 0;  // of the process
  size_t spilled_bytes = 0;
  Profile profile;
};

struct Explanation {
  size_t memory_limit = 0;
  size_t budget = 0;      // the part of that for state
  size_t own_memory = 0;  // what the process takes with no state
  std::string splitting;  // how it can be shared out among machines
  std::optional<Estimate> estimate;
  std::optional<Measurement> measured;
  bool filters_in_kernel = false;
};

std::string explain(const Graph& graph, const Explanation& explanation, ExplainFormat format);

}  // namespace tq
