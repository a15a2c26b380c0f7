// What each operator did in a run.
#pragma once

#include <cstddef>
#include <cstdint>
#include <unordered_map>

namespace tq {

struct Node;

struct NodeProfile {
  uint64_t rows = 0;   // that reached it
  double seconds = 0;  // with the filters and expressions that follow it
  size_t peak_memory = 0;
  size_t peak_entries = 0;  // of its table, if it has one
  int64_t time_span = 0;    // of the source: how far the clock moved, if anything goes by it
};
using Profile = std::unordered_map<const Node*, NodeProfile>;

}  // namespace tq
