// Predicts a whole run from runs over the start of its input.
#pragma once

#include "plan/graph.h"
#include "plan/profile.h"

namespace tq {

// A run over the first `packets`.
struct Sample {
  double packets = 0;
  double seconds = 0;
  Profile profile;
};

struct Estimate {
  double packets = 0;  // in the whole input
  double sampled_packets = 0;
  double packets_per_second = 0;
  Profile profile;  // as the whole run would have it, with all the memory that it wants
};

// Each sample has twice the packets of the one before. `span` is the time that the last one covers.
Estimate estimate_run(const Graph& graph, const std::vector<Sample>& samples, double total_packets, int64_t span);

}  // namespace tq
