// Finds the span of time outside which every query drops a packet at once, so that an index can skip the rest.
#include "optimizer/passes.h"
#include "optimizer/ranges.h"

namespace tq {
namespace {

using Span = Ranges::Range;

constexpr Span kNoTimes{kForever, kLongAgo};

Span hull(const Span& a, const Span& b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }
Span overlap(const Span& a, const Span& b) { return {std::max(a.low, b.low), std::min(a.high, b.high)}; }

Span times_passing(Expr condition, Expr ts) {
  if (condition->kind == ExprKind::And || condition->kind == ExprKind::Or) {
    const bool needs_all = condition->kind == ExprKind::And;
    Span span = needs_all ? Span() : kNoTimes;
    for (const Expr term : condition->args) span = (needs_all ? overlap : hull)(span, times_passing(term, ts));
    return span;
  }
  Ranges ranges;
  ranges.narrow(condition);
  return ranges.of(ts);
}

// The span of the packets that reach any operator below `node`.
Span times_read(Node& node, const Readers& readers, Expr ts) {
  if (!node.is<SourceSpec, FilterSpec, ComputeSpec>()) return {};
  Span span = kNoTimes;
  for (const Reader& reader : readers.at(&node)) span = hull(span, times_read(*reader.node, readers, ts));
  return node.is<FilterSpec>() ? overlap(span, times_passing(condition_of(node), ts)) : span;
}

}  // namespace

void bound_time(Graph& graph) {
  const Span span = times_read(*graph.source, readers_of(graph), graph.packet_time);
  graph.outline.input.from = span.low;
  // Later packets move the clock, which decides the order in which sessions end.
  const auto orders_by_clock = [](const auto& node) { return traits_of(*node).orders_by_clock; };
  if (std::ranges::none_of(graph.nodes, orders_by_clock)) graph.outline.input.to = saturated_add(span.high, 1);
}

}  // namespace tq
