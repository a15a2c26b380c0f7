// What the operators of one run share.
#pragma once

#include "base/heap.h"
#include "executor/execute.h"
#include "plan/graph.h"

namespace tq {

struct Runtime {
  const Graph& graph;
  const ExecuteOptions& options;
  Budget& budget;
  Report& report;
  std::span<Sink* const> sinks;
  std::mutex sink_mutex;  // held around any call of a sink
  std::atomic<size_t> open_results = 0;
  size_t growing_operators = 1;  // those whose state depends on the data

  bool may_spill() const { return options.overflow == Overflow::Spill; }

  // Whether an operator that holds `occupied` bytes of its `heap` must not take `growth` more.
  //
  // While most of the budget is free, operators take what they need. The last part is shared evenly, so that one that
  // grew early leaves room for the others, and for the buffers that spilling itself needs.
  bool is_tight(const Heap& heap, size_t occupied, size_t growth) const {
    constexpr size_t kSpillBuffers = 4 << 20;
    const size_t limit = budget.limit() - (may_spill() ? std::min(kSpillBuffers, budget.limit() / 3) : 0);
    const size_t share = limit / 4 / growing_operators;
    const size_t by_others = budget.used() - std::min(budget.used(), heap.reserved());
    return by_others + occupied + growth > limit / 2 + share && occupied + growth > share;
  }
  // Whether a queue should put its next frame on disk.
  bool queues_spill() const { return options.spill_after || budget.used() > budget.limit() / 4; }
};

}  // namespace tq
