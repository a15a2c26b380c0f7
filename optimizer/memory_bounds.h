// What can be said of an operator's memory before it runs.
#pragma once

#include "plan/analysis.h"

namespace tq {

struct MemoryBound {
  enum class Kind : uint8_t {
    None,    // it keeps nothing between batches
    Fixed,   // `most_entries` at most, whatever the data
    ByKey,   // the same, because its key's type has only so many values
    ByData,  // only the data limits it
  };

  Kind kind = Kind::None;
  std::string entry;  // what it keeps one of: "group", "row"
  size_t entry_bytes = 0;
  double most_entries = 0;
  size_t value_bytes = 0;  // if not 0, an entry also grows by this for each distinct value
  int64_t lifetime = 0;    // if not 0, an entry lasts about so long by the clock
  std::string remedy;
  bool spills = false;
};

MemoryBound memory_bound_of(const Node& node, const Demand& demand);

// A warning for each operator whose state nothing ever frees. A live run has no end of input to do so.
std::vector<std::string> warn_of_endless_growth(const Graph& graph);

}  // namespace tq
