// Moves each term of a filter as near to the source as it can go with no change to any result, and joins filters that
// meet. An operator that has other readers is never passed.
#include "optimizer/passes.h"

namespace tq {
namespace {

// Whether `term` is the same for all the records of a substream.
bool depends_only_on(Expr term, const Exprs& keys) {
  bool only = true;
  visit_parts(term, [&](Expr part) {
    if (std::ranges::count(keys, part)) return false;
    only &= part->kind != ExprKind::Column;
    return true;
  });
  return only;
}

bool reads_own_columns(Expr term, const Node& node) {
  const ExprSet read = columns_of(term);
  return std::ranges::any_of(node.added_columns(), [&](Expr column) { return read.contains(column); });
}

class FilterPusher {
 public:
  explicit FilterPusher(Graph& graph) : graph_(graph) {
    for (const auto& [node, readers] : readers_of(graph)) reader_counts_[node] = readers.size();
  }

  // Applies `term` to what `port` reads, as far up as possible.
  void push(Port& port, Expr term, const std::string& label) {
    Node& above = *port.node;
    if (reader_counts_[&above] == 1 && pass(above, term, label)) return;
    if (reader_counts_[&above] == 1 && above.is<FilterSpec>()) {
      pending_[&above].push_back(term);
    } else {
      reader_counts_[insert_filter(graph_, port, term, label)] = 1;
    }
  }

  void finish() {
    for (const auto& node : graph_.nodes) {
      Exprs& terms = pending_[node.get()];
      if (terms.empty()) continue;
      terms.insert(terms.begin(), condition_of(*node));
      condition_of(*node) = graph_.exprs.all_of(terms);
    }
  }

  void skip_filter(const Node& filter) { reader_counts_[filter.input().node] += reader_counts_[&filter] - 1; }

 private:
  Expr in_terms_of(Expr term, const Exprs& outputs, const Exprs& values) {
    ExprMap definitions;
    for (size_t i = 0; i < outputs.size(); ++i) definitions[outputs[i]] = values[i];
    return graph_.exprs.substitute(term, definitions);
  }

  // The term as it reads at the input `port` of `node`, or null if it cannot go there.
  Expr above(const Node& node, size_t port, Expr term) {
    const NodeTraits traits = traits_of(node);
    if (traits.filters == NodeTraits::Filters::None) return nullptr;
    const Port& input = node.inputs[port];
    if (traits.copies_args(port)) return in_terms_of(term, node.outputs, input.args);
    if (traits.outputs_keys)
      return depends_only_on(term, node.outputs) ? in_terms_of(term, node.outputs, input.keys) : nullptr;
    if (reads_own_columns(term, node)) return nullptr;
    if (traits.filters == NodeTraits::Filters::All) return term;
    return !input.keys.empty() && depends_only_on(term, input.keys) ? term : nullptr;
  }

  // A filter is passed only by a term that can pass what comes before it too.
  bool can_pass(Node& node, Expr term) {
    if (reader_counts_[&node] != 1) return false;
    return node.is<FilterSpec>() ? can_pass(*node.input().node, term) : above(node, 0, term) != nullptr;
  }

  bool pass(Node& node, Expr term, const std::string& label) {
    if (!can_pass(node, term)) return false;
    const size_t ports = traits_of(node).passes_columns ? 1 : node.inputs.size();
    for (size_t port = 0; port < ports; ++port) {
      push(node.inputs[port], node.is<FilterSpec>() ? term : above(node, port, term), label);
    }
    return true;
  }

  Graph& graph_;
  std::unordered_map<const Node*, size_t> reader_counts_;
  std::unordered_map<const Node*, Exprs> pending_;  // terms to add to a filter
};

}  // namespace

void push_filters(Graph& graph) {
  FilterPusher pusher(graph);
  std::unordered_set<const Node*> emptied;
  for (size_t i = 0, count = graph.nodes.size(); i < count; ++i) {
    Node& node = *graph.nodes[i];
    for (Port& port : node.inputs) {
      while (emptied.contains(port.node)) port.node = port.node->input().node;
    }
    if (!node.is<FilterSpec>()) continue;
    for (const Expr term : conjuncts_of(condition_of(node))) pusher.push(node.input(), term, node.label);
    pusher.skip_filter(node);
    emptied.insert(&node);
  }
  pusher.finish();
}

}  // namespace tq
