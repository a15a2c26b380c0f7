// Where several filters of one stream have terms in common, tests those once, in a filter that they all read.
#include <map>

#include "optimizer/passes.h"

namespace tq {
namespace {

// Divides filters into groups: first those that have the commonest term, then those of the rest that have theirs, and
// so on. It leaves out the filters that share nothing.
std::vector<std::vector<Node*>> group_by_common_terms(const std::vector<Node*>& filters) {
  std::unordered_map<Expr, std::vector<Node*>> users;
  for (Node* filter : filters) {
    for (const Expr term : conjuncts_of(condition_of(*filter))) users[term].push_back(filter);
  }
  // A term's count may be out of date, and is then corrected when it comes first.
  std::map<std::pair<ptrdiff_t, uint32_t>, Expr> commonest;
  for (const auto& [term, nodes] : users) commonest[{-std::ssize(nodes), term->id}] = term;
  std::unordered_set<const Node*> grouped;
  std::vector<std::vector<Node*>> groups;
  while (!commonest.empty() && commonest.begin()->first.first < -1) {
    const Expr term = commonest.extract(commonest.begin()).mapped();
    std::vector<Node*>& nodes = users[term];
    if (std::erase_if(nodes, [&](const Node* node) { return grouped.contains(node); })) {
      commonest[{-std::ssize(nodes), term->id}] = term;
    } else {
      grouped.insert(nodes.begin(), nodes.end());
      groups.push_back(nodes);
    }
  }
  return groups;
}

void factor(Graph& graph, const std::vector<Node*>& filters) {
  for (const std::vector<Node*>& group : group_by_common_terms(filters)) {
    std::unordered_map<Expr, size_t> uses;
    for (Node* filter : group) {
      for (const Expr term : conjuncts_of(condition_of(*filter))) ++uses[term];
    }
    const auto terms_where = [&](Node* filter, bool common) {
      Exprs terms = conjuncts_of(condition_of(*filter));
      std::erase_if(terms, [&](Expr term) { return (uses[term] == group.size()) != common; });
      return graph.exprs.all_of(terms);
    };
    Node* shared = insert_filter(graph, group[0]->input(), terms_where(group[0], true), group[0]->label);
    for (Node* filter : group) {
      filter->input().node = shared;
      condition_of(*filter) = terms_where(filter, false);
    }
    factor(graph, group);
  }
}

}  // namespace

void factor_filters(Graph& graph) {
  const Readers readers = readers_of(graph);
  for (size_t i = 0, count = graph.nodes.size(); i < count; ++i) {
    std::vector<Node*> filters;
    for (const Reader& reader : readers.at(graph.nodes[i].get())) {
      if (reader.node->is<FilterSpec>()) filters.push_back(reader.node);
    }
    factor(graph, filters);
  }
}

}  // namespace tq
