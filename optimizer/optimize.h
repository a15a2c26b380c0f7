// Rewrites a graph into one that gives the same results for less.
#pragma once

#include <string>
#include <vector>

namespace tq {

struct Graph;

// Runs every pass but those named. Throws UsageError for a name that is no pass.
void optimize(Graph& graph, const std::vector<std::string>& disabled_passes = {});

}  // namespace tq
