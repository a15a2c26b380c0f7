// Finds the span of time outside which every query drops a packet at once, so that an index can skip the rest.
#include "optimizer/passes.h"
#include "optimizer/ranges.h"

namespace tq {
namespace {

// The union of the spans that reach the operators below `node`.
void widen(Node& node, const Readers& readers, Ranges ranges, Expr ts, Ranges::Range& span) {
  if (node.is<FilterSpec>()) {
    for (const Expr term : conjuncts_of(condition_of(node))) ranges.narrow(term);
  }
  if (node.is<SourceSpec, FilterSpec, ComputeSpec>()) {
    for (const Reader& reader : readers.at(&node)) widen(*reader.node, readers, ranges, ts, span);
    return;
  }
  span.low = std::min(span.low, ranges.of(ts).low);
  span.high = std::max(span.high, ranges.of(ts).high);
}

}  // namespace

void bound_time(Graph& graph) {
  Ranges::Range span{kForever, kLongAgo};
  widen(*graph.source, readers_of(graph), {}, graph.packet_time, span);
  graph.outline.input.from = span.low;
  // Later packets move the clock, which decides the order in which sessions end.
  const auto orders_by_clock = [](const auto& node) { return traits_of(*node).orders_by_clock; };
  if (std::ranges::none_of(graph.nodes, orders_by_clock)) graph.outline.input.to = saturated_add(span.high, 1);
}

}  // namespace tq
