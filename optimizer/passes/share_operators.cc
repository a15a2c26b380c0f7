// Merges operators that do the same to the same input, across all the queries of a run.
//
// Two aggregates with the same keys and window become one table that holds the states of both. So do two moving
// windows of one extent, and two look-backs along the same substreams.
#include <map>

#include "optimizer/passes.h"

namespace tq {
namespace {

// Equal for operators that may be twins.
using Likeness = std::tuple<size_t, std::vector<const Node*>, Exprs>;

Likeness likeness_of(const Node& node) {
  Likeness likeness{node.spec.index(), {}, {}};
  auto& [kind, inputs, reads] = likeness;
  for (const Port& port : node.inputs) {
    inputs.push_back(port.node);
    reads.insert(reads.end(), port.keys.begin(), port.keys.end());
    if (!node.is<ComputeSpec>()) reads.insert(reads.end(), port.args.begin(), port.args.end());
  }
  return likeness;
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
      std::vector<Node*>& siblings = alike_[likeness_of(node)];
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
      const auto [same, is_new] =
          aggregate_outputs_.try_emplace({&into, call.name, call.args, call.condition}, call.output);
      if (is_new) {
        into.aggregates.push_back(call);
        continue;
      }
      // Other outputs may have been renamed to this one a moment ago.
      for (const Expr earlier : std::exchange(aliases_[call.output], {})) rename(earlier, same->second);
      rename(call.output, same->second);
    }
  }

  void rename(Expr from, Expr to) {
    renamed_[from] = to;
    aliases_[to].push_back(from);
  }

  // Returns the column that has the value.
  Expr add_computed(Expr value, Expr output, Node& into) {
    const auto [known, is_first] = computed_.try_emplace(&into);
    for (size_t i = 0; is_first && i < into.outputs.size(); ++i)
      known->second.emplace(into.input().args[i], into.outputs[i]);
    const auto [found, is_new] = known->second.emplace(value, output);
    if (is_new) {
      into.input().args.push_back(value);
      into.outputs.push_back(output);
    }
    return found->second;
  }

  void merge(const Node& node, Node& into) {
    merged_into_[&node] = &into;
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      rename(node.outputs[i],
             node.is<ComputeSpec>() ? add_computed(node.input().args[i], node.outputs[i], into) : into.outputs[i]);
    }
    if (node.hold) rename(node.hold, into.hold);
    add_aggregates(node.aggregates, into);
  }

  Graph& graph_;
  ExprMap renamed_;
  std::unordered_map<Expr, Exprs> aliases_;
  std::unordered_map<const Node*, Node*> merged_into_;
  std::map<Likeness, std::vector<Node*>> alike_;
  std::map<std::tuple<const Node*, std::string, Exprs, Expr>, Expr> aggregate_outputs_;  // by node and call
  std::unordered_map<const Node*, ExprMap> computed_;  // the outputs of a node that others are merged into, by value
};

// Two trackers of the same packets become twins if both follow the operators that add fields for either's readers.
void read_after_field_trackers(Graph& graph) {
  std::map<std::tuple<const Node*, Exprs, Exprs>, std::vector<Node*>> alike;
  for (const auto& node : graph.nodes) {
    if (!node->is<TrackSpec>() || traits_of(*node).only_adds_columns) continue;
    Port& port = node->input();
    std::vector<Node*>& others = alike[{&before_field_trackers(*port.node), port.keys, port.args}];
    for (Node* other : others) {
      Node* input = with_more_fields(other->input().node, port.node);
      if (input && other->spec == node->spec) other->input().node = port.node = input;
    }
    others.push_back(node.get());
  }
}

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
  read_after_field_trackers(graph);
  graph.tidy();
  Sharing(graph).run();
  graph.tidy();
  merge_look_backs(graph);
}

}  // namespace tq
