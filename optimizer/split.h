// Splitting a graph, so that parts of the input can be run apart and their states merged.
//
// The graph is cut on each path from the source. What lies before a cut gives the right rows for a part by itself. At
// an `agg` the parts' states are stored and merged; before a `sort` or a result their rows are stored and replayed.
// These functions take a graph that has not been optimized.
#pragma once

#include <optional>

#include "plan/graph.h"

namespace tq {

struct Split {
  // Stretches of the input, one after another; or all the input, less the keys of other shares.
  enum class By : uint8_t { Nothing, Input, Key };

  By by = By::Nothing;
  Expr key = nullptr;
  std::vector<Node*> cuts;
  std::string obstacle;  // why it cannot be split by input, with the operator's name
};

// It may add expressions to the graph's pool, but no operator.
Split plan_split(Graph& graph);

// One of `count` shares of the keys.
struct Share {
  uint64_t index = 0;
  uint64_t count = 1;
};

struct Halves {
  // The source gives stored rows instead of packets: each has its cut's number as its `len`, and for each column a
  // varint, which is 0 for null or else one more than the size of the write_cell() form that follows.
  bool loads = false;
  bool stores = false;  // there is one result for each cut, with its rows to store
  std::optional<Share> share;
};

// Throws UsageError if the graph cannot be split so.
void keep_halves(Graph& graph, const Halves& halves);

}  // namespace tq
