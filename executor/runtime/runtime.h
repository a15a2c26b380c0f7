// What the operators of one run share.
#pragma once

#include "connections/tls/key_log.h"
#include "executor/runtime/memory_policy.h"
#include "plan/graph.h"

namespace tq {

struct Runtime {
  const Graph& graph;
  const ExecuteOptions& options;
  Budget& budget;
  Report& report;
  std::span<Sink* const> sinks;
  MemoryPolicy memory{options, budget, report};
  std::unique_ptr<KeyLog> keys = options.keys ? std::make_unique<KeyLog>(*options.keys, budget, report) : nullptr;
  std::mutex sink_mutex;  // held around any call of a sink
  std::atomic<size_t> open_results = 0;

  bool may_spill() const { return options.overflow == Overflow::Spill; }
};

}  // namespace tq
