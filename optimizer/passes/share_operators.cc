// Merges operators that do the same to the same input, across all the queries of a run.
//
// Two aggregates with the same keys and window become one table that holds the states of both. So do two moving
// windows of one extent, and two look-backs along the same substreams.
#include <map>

#include "optimizer/passes.h"

namespace tq {
namespace {

bool is_same_call(const AggregateCall& a, const AggregateCall& b) {
  return a.name == b.name && a.args == b.args && a.condition == b.condition;
}

class Sharing {
 public:
  explicit Sharing(Graph& graph) : graph_(graph) {}

  void run() {
    for (const auto& owned : graph_.nodes) {
      Node& node = *owned;
      for (Port& port : node.inputs) {
        if (const auto found = merged_into_.find(port.node); found != merged_into_.end()) port.node = found->second;
      }
      node.substitute(graph_.exprs, renamed_);
      if (node.is<SourceSpec, ResultSpec>()) continue;
      add_aggregates(std::exchange(node.aggregates, {}), node);
      std::vector<Node*>& siblings = by_input_[{node.inputs.empty() ? nullptr : node.input().node, node.spec.index()}];
      const auto twin = std::ranges::find_if(siblings, [&](const Node* other) { return is_twin(node, *other); });
      twin == siblings.end() ? siblings.push_back(&node) : merge(node, **twin);
    }
  }

 private:
  bool is_twin(const Node& node, const Node& other) {
    if (node.spec != other.spec) return false;
    if (node.is<ComputeSpec>()) return true;
    if (node.inputs != other.inputs) return false;
    if (!node.condition) return true;
    ExprMap as_other;
    for (size_t i = 0; i < node.outputs.size(); ++i) as_other[node.outputs[i]] = other.outputs[i];
    return graph_.exprs.substitute(node.condition, as_other) == other.condition;
  }

  void add_aggregates(const std::vector<AggregateCall>& calls, Node& into) {
    for (const AggregateCall& call : calls) {
      const auto same =
          std::ranges::find_if(into.aggregates, [&](const AggregateCall& other) { return is_same_call(call, other); });
      if (same == into.aggregates.end()) {
        into.aggregates.push_back(call);
        continue;
      }
      // Other outputs may have been renamed to this one a moment ago.
      for (const Expr earlier : std::exchange(aliases_[call.output], {})) rename(earlier, same->output);
      rename(call.output, same->output);
    }
  }

  void rename(Expr from, Expr to) {
    renamed_[from] = to;
    aliases_[to].push_back(from);
  }

  void merge(const Node& node, Node& into) {
    merged_into_[&node] = &into;
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      size_t same = i;
      if (node.is<ComputeSpec>()) {
        Exprs& args = into.input().args;
        same = std::ranges::find(args, node.input().args[i]) - args.begin();
        if (same == args.size()) {
          args.push_back(node.input().args[i]);
          into.outputs.push_back(node.outputs[i]);
        }
      }
      rename(node.outputs[i], into.outputs[same]);
    }
    if (node.hold) rename(node.hold, into.hold);
    add_aggregates(node.aggregates, into);
  }

  Graph& graph_;
  ExprMap renamed_;
  std::unordered_map<Expr, Exprs> aliases_;
  std::unordered_map<const Node*, Node*> merged_into_;
  std::map<std::pair<const Node*, size_t>, std::vector<Node*>> by_input_;
};

// `set a = prev(x), b = prev(y)` is bound as two look-backs in a row.
void merge_look_backs(Graph& graph) {
  const Readers readers = readers_of(graph);
  for (const auto& node : graph.nodes) {
    if (!node->is<RunningSpec>()) continue;
    Node& before = *node->input().node;
    if (before.spec != Spec(RunningSpec{}) || node->spec != before.spec || readers.at(&before).size() > 1 ||
        node->input().keys != before.input().keys || node->input().window != before.input().window) {
      continue;
    }
    ExprSet read;
    node->for_each_read(0, [&](Expr value) { read.merge(columns_of(value)); });
    if (std::ranges::any_of(before.aggregates, [&](const AggregateCall& call) { return read.contains(call.output); }))
      continue;
    node->aggregates.insert(node->aggregates.begin(), before.aggregates.begin(), before.aggregates.end());
    node->input().node = before.input().node;
  }
}

}  // namespace

void share_operators(Graph& graph) {
  Sharing(graph).run();
  graph.tidy();
  merge_look_backs(graph);
}

}  // namespace tq
