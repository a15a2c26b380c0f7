// Gives a `sort` that only a `head N` reads the limit N, so that it keeps only so many rows of each group.
#include "optimizer/passes.h"
#include "optimizer/ranges.h"

namespace tq {

void sort_to_top(Graph& graph) {
  const Readers readers = readers_of(graph);
  const auto only_reader = [&](const Node& node) {
    return readers.at(&node).size() == 1 ? readers.at(&node)[0].node : nullptr;
  };
  for (const auto& sort : graph.nodes) {
    Node* counter = sort->is<OrderSpec>() ? only_reader(*sort) : nullptr;
    Node* filter = counter && counter->is<RunningSpec>() ? only_reader(*counter) : nullptr;
    if (!filter || !filter->is<FilterSpec>()) continue;
    // The count may run over several of the sort's groups, but not over part of one.
    const Port& sorted = sort->input();
    const Port& counted = counter->input();
    const auto is_sorted_by = [&](Expr key) { return std::ranges::count(sorted.keys, key) > 0; };
    if ((counted.window && counted.window != sorted.window) || !std::ranges::all_of(counted.keys, is_sorted_by))
      continue;
    Ranges ranges;
    for (const Expr term : conjuncts_of(condition_of(*filter))) ranges.narrow(term);
    int64_t& limit = sort->as<OrderSpec>()->limit;
    for (const AggregateCall& call : counter->aggregates) {
      const int64_t most = std::max<int64_t>(0, ranges.of(call.output).high);
      if (call.overload.traits.counts && call.args.empty() && !call.condition && most != kForever &&
          (limit < 0 || most < limit))
        limit = most;
    }
  }
}

}  // namespace tq
