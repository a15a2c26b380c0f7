#include "optimizer/describe.h"

#include <fmt/core.h>

#include "base/saturate.h"

namespace tq {
namespace {

std::string duration_text(int64_t nanoseconds) {
  static constexpr std::pair<int64_t, const char*> kUnits[] = {{24 * kHour, "d"}, {kHour, "h"},    {60 * kSecond, "m"},
                                                               {kSecond, "s"},    {1000000, "ms"}, {1000, "us"}};
  for (const auto& [size, unit] : kUnits) {
    if (nanoseconds % size == 0) return nanoseconds ? fmt::format("{}{}", nanoseconds / size, unit) : "0s";
  }
  return fmt::format("{}ns", nanoseconds);
}

std::string list_text(const Exprs& values) {
  std::string text;
  for (const Expr value : values) text += (text.empty() ? "" : ", ") + to_text(value);
  return text;
}

class Describer {
 public:
  Describer(const Node& node, const Graph& graph) : node_(node), graph_(graph) {}

  std::string operator()(const SourceSpec&) const { return "source"; }
  std::string operator()(const TableSpec& spec) const {
    return fmt::format("table of {} rows", spec.table->columns[0].cells.size());
  }
  std::string operator()(const FilterSpec&) const { return "where " + args(); }
  std::string operator()(const ComputeSpec&) const { return "compute " + args(); }
  std::string operator()(const TimeWindowSpec& spec) const {
    if (spec.is_pane) return "panes of " + duration_text(spec.size);
    return fmt::format("window {}{}{}", duration_text(spec.size),
                       clause("step", spec.step == spec.size ? 0 : spec.step), spec.fill ? " fill" : "");
  }
  std::string operator()(const SessionSpec& spec) const {
    std::string text = spec.connections ? "conns" : spec.rows ? fmt::format("window {} rows", spec.rows) : "window";
    text += clause("idle", spec.idle) + clause("max", spec.max);
    for (const auto& [word, arg] : {std::pair(" from ", kFrom), std::pair(" until ", kUntil)}) {
      if (!spec.connections && !node_.input().args[arg]->is_false()) text += word + to_text(node_.input().args[arg]);
    }
    return text + keys();
  }
  std::string operator()(const MovingWindowSpec& spec) const {
    return moving(spec.extent) + keys() + ", repeated at each record";
  }
  std::string operator()(const MovingAggregateSpec& spec) const {
    return moving(spec.extent) + (node_.input().args[0]->is_true() ? "" : " where " + args()) + ": " + aggregates() +
           keys();
  }
  std::string operator()(const RunningSpec& spec) const {
    return "running " + aggregates() + keys() +
           (spec.stop_after < 0 ? "" : fmt::format(", ending after {}", spec.stop_after));
  }
  std::string operator()(const AggregateSpec&) const { return "agg " + aggregates() + keys(); }
  std::string operator()(const OrderSpec& spec) const {
    std::string text = spec.limit < 0 ? "sort" : fmt::format("top {} by", spec.limit);
    for (size_t i = 0; i < spec.descending.size(); ++i) {
      text +=
          fmt::format("{} {}{}", i ? "," : "", to_text(node_.input().args[i]), spec.descending[i] ? " desc" : " asc");
    }
    return text + (node_.input().keys.empty() ? "" : ", for each " + list_text(node_.input().keys));
  }
  std::string operator()(const UnnestSpec&) const { return "unnest " + args(); }
  std::string operator()(const RewriteSpec& spec) const { return spec.kind->name; }
  std::string operator()(const TrackSpec& spec) const {
    const TrackerKind& kind = *spec.kind;
    std::string text = kind.name.starts_with('_') ? "track each " + kind.entry : kind.name;
    for (const std::string& protocol : spec.protocols)
      text += (&protocol == spec.protocols.data() ? " of " : ", ") + protocol;
    const Exprs scopes(node_.input().keys.begin(), node_.input().keys.end() - 1);
    return scopes.empty() ? text : text + " by " + list_text(scopes);
  }
  std::string operator()(const UnionSpec&) const { return "mux"; }
  std::string operator()(const JoinSpec& spec) const {
    static constexpr const char* kKinds[] = {"", "left ", "semi ", "anti "};
    const std::string ranges[] = {fmt::format("last {} rows", spec.size),
                                  "last " + duration_text(spec.size),
                                  "next " + duration_text(spec.size),
                                  "within " + duration_text(spec.size),
                                  "all",
                                  "table"};
    const std::string method =
        node_.input().keys.empty()
            ? "nested loop"
            : fmt::format("by {} of {}", spec.by_prefix ? "prefix" : "hash", list_text(node_.input().keys));
    return fmt::format("{}join {}{}, {}{}", kKinds[static_cast<size_t>(spec.kind)], spec.one ? "one " : "",
                       ranges[static_cast<size_t>(spec.range)], method,
                       node_.condition->is_true() ? "" : ", on " + to_text(node_.condition));
  }
  std::string operator()(const ResultSpec& spec) const {
    const Result& result = graph_.outline.results[spec.index];
    return "result " + result.name + (result.path.empty() ? "" : ", written to " + result.path);
  }

 private:
  static std::string clause(std::string_view word, int64_t duration) {
    return duration ? fmt::format(" {} {}", word, duration_text(duration)) : "";
  }
  static std::string moving(Extent extent) {
    return fmt::format("window {} moving",
                       extent.rows ? fmt::format("{} rows", extent.rows) : duration_text(extent.time));
  }
  std::string args() const { return list_text(node_.input().args); }
  std::string keys() const { return node_.input().keys.empty() ? "" : " by " + list_text(node_.input().keys); }
  std::string aggregates() const {
    std::string text;
    for (const AggregateCall& call : node_.aggregates) {
      const std::string condition =
          !call.condition ? "" : (call.args.empty() ? "where " : " where ") + to_text(call.condition);
      text += fmt::format("{}{}({}{})", text.empty() ? "" : ", ", call.name.substr(call.name[0] == '_'),
                          list_text(call.args), condition);
    }
    return text;
  }

  const Node& node_;
  const Graph& graph_;
};

}  // namespace

std::string describe_values(const Exprs& values) { return list_text(values); }

std::string describe_operator(const Node& node, const Graph& graph) {
  return std::visit(Describer(node, graph), node.spec);
}

}  // namespace tq
