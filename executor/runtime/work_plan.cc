#include "executor/runtime/work_plan.h"

#include "plan/analysis.h"

namespace tq {
namespace {

size_t partitions_for(const Division& division, const Graph& graph, size_t threads, bool is_first) {
  constexpr size_t kMostPartitions = 16;
  // One table keeps up with so many threads that read for it, and needs no merging.
  constexpr size_t kThreadsForATable = 3;
  if (threads == 1) return 1;
  if (division.keys.empty()) {
    const TimeWindowSpec& window = *division.nodes[0]->as<TimeWindowSpec>();
    return division.is_costly ? std::min<size_t>(window.size / window.step, kMostPartitions) : 1;
  }
  if (division.is_inner) {
    // A few threads are kept busy by any earlier division.
    const bool has_idle_threads = threads > kThreadsForATable || (division.is_dense && is_first);
    if (!division.is_costly || !has_idle_threads) return 1;
    return std::min(division.is_dense ? threads : threads / 2, kMostPartitions);
  }
  const size_t tables = std::ranges::count(graph.divisions, false, &Division::is_inner);
  if (!division.is_costly && threads <= kThreadsForATable * tables) return 1;
  return std::min(threads, kMostPartitions);
}

}  // namespace

Copies plan_copies(const Runtime& runtime) {
  constexpr size_t kCopyBytes = 256 << 10;
  const ExecuteOptions& options = runtime.options;
  Copies copies;
  if (!runtime.may_spill() || options.preview || options.on_pause || options.profile) return copies;
  size_t room = runtime.budget.limit() / 8;
  for (const Division& division : runtime.graph.divisions) {
    const size_t count = options.partitions ? options.partitions
                                            : partitions_for(division, runtime.graph, options.threads, copies.empty());
    const size_t need = options.partitions ? 0 : count * division.members.size() * kCopyBytes;
    if (count == 1 || need > room) continue;
    room -= need;
    for (const Node* node : division.members) copies[node] = count;
  }
  return copies;
}

// The busiest entries of a few tables stay in the caches from one batch to the next. Those of many do not.
bool should_take_turns(const Runtime& runtime) {
  constexpr ptrdiff_t kManyTables = 6;
  const ExecuteOptions& options = runtime.options;
  const Graph& graph = runtime.graph;
  const auto is_early_table = [&graph](const auto& node) {
    if (!can_grow(*node)) return false;
    const Node* above = &producer_of(node->input());
    return (above->is<TimeWindowSpec>() ? &producer_of(above->input()) : above) == graph.source;
  };
  return options.may_read_far_ahead && runtime.may_spill() && !options.preview && !options.profile &&
         std::ranges::count_if(graph.nodes, is_early_table) >= kManyTables;
}

}  // namespace tq
