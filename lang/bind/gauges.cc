#include "lang/bind/gauges.h"

#include "plan/analysis.h"

namespace tq {
namespace {

bool reads_any(Expr value, const ExprSet& columns) {
  return std::ranges::any_of(columns_of(value), [&](Expr column) { return columns.contains(column); });
}

// The columns that hold what the last `agg` on the way to a node computed, as opposed to what it grouped by.
class Measures {
 public:
  const ExprSet& at(const Node& node) {
    if (const auto found = known_.find(&node); found != known_.end()) return found->second;
    ExprSet measures = node.inputs.empty() || node.is<AggregateSpec>() ? ExprSet() : at(*node.input().node);
    if (node.is<AggregateSpec>() || !measures.empty()) {
      for (const AggregateCall& call : node.aggregates) measures.insert(call.output);
    }
    for (size_t port = 0; port < node.inputs.size(); ++port) {
      const Port& input = node.inputs[port];
      for (size_t i = 0; traits_of(node).copies_args(port) && i < input.args.size(); ++i) {
        if (reads_any(input.args[i], at(*input.node))) measures.insert(node.outputs[i]);
      }
    }
    return known_[&node] = std::move(measures);
  }

 private:
  std::unordered_map<const Node*, ExprSet> known_;
};

bool follows_end_of_input(const Node& node, std::unordered_set<const Node*>& seen) {
  if (!seen.insert(&node).second) return false;
  const auto* join = node.as<JoinSpec>();
  if (emits_at_end(node) || (join && join->range == JoinRange::All)) return true;
  const size_t ports = join && join->range == JoinRange::Table ? 1 : node.inputs.size();
  return std::ranges::any_of(std::span(node.inputs).first(ports),
                             [&](const Port& port) { return follows_end_of_input(*port.node, seen); });
}

// Only operators with one input are run again for a preview.
bool can_be_previewed(const Node* node) {
  bool has_totals = false;
  for (; node->inputs.size() == 1; node = node->input().node) has_totals |= emits_at_end(*node);
  std::unordered_set<const Node*> seen;
  return has_totals && !follows_end_of_input(*node, seen);
}

// The id of the window that the rows stand for, if all keys share that window and it closes after them.
Expr common_window_of(const Stream& stream) {
  Expr window = nullptr;
  const Node* node = stream.node;
  for (bool has_rows = false; !has_rows; node = node->input().node) {
    if (node->is<FilterSpec, ComputeSpec>()) continue;
    if (!node->is<OrderSpec, AggregateSpec>() || !node->input().window || (window && window != node->input().window))
      return nullptr;
    window = node->input().window;
    has_rows = node->is<AggregateSpec>();
  }
  while (!node->inputs.empty() && (node->outputs.empty() || node->outputs[kWindowId] != window))
    node = node->input().node;
  return node->is<TimeWindowSpec>() || (node->is<SessionSpec>() && node->input().keys.empty()) ? window : nullptr;
}

bool is_gauge_value(Type type) {
  return type->is_number() || type->kind == Kind::Bool || type->kind == Kind::Duration || type->kind == Kind::Time;
}

}  // namespace

std::optional<Gauges> plan_gauges(const Stream& stream, const Result& result, Port& port) {
  if (stream.packet) return std::nullopt;
  const Timing& timing = stream.timing;
  const bool is_regular = timing.grain > 1 && timing.holds.empty() && timing.lag != kForever;
  const Expr window = result.emits_at_end ? nullptr : common_window_of(stream);
  if (result.emits_at_end ? !can_be_previewed(stream.node) : !window && !is_regular) return std::nullopt;

  Gauges gauges;
  const Expr start = result.emits_at_end ? nullptr : stream.ts;
  const ExprSet measures = Measures().at(*stream.node);
  for (size_t i = 0; i < result.schema.size(); ++i) {
    const Expr column = port.args[i];
    if (column == start) continue;
    (is_gauge_value(column->type) && reads_any(column, measures) ? gauges.values : gauges.labels).push_back(i);
  }
  if (gauges.values.empty()) return std::nullopt;
  if (!start) return gauges;
  gauges.start_column = port.args.size();
  port.args.push_back(start);
  if (is_regular) std::tie(gauges.step, gauges.lag) = std::pair(timing.grain, timing.lag);
  // The sink is told of only one kind of window, and a `write` may have chosen another.
  if (window && (!port.window || port.window == window)) {
    gauges.window_column = port.args.size();
    port.args.push_back(port.window = window);
  }
  return is_regular || gauges.window_column ? std::optional(gauges) : std::nullopt;
}

}  // namespace tq
