// Where several filters of one stream have terms in common, tests those once, in a filter that they all read.
#include <map>

#include "optimizer/passes.h"

namespace tq {
namespace {

// The filters that have the commonest term, if more than one does.
std::vector<Node*> sharing_a_term(const std::vector<Node*>& filters) {
  std::map<Expr, std::vector<Node*>, ExprOrder> users;
  for (Node* filter : filters) {
    for (const Expr term : conjuncts_of(condition_of(*filter))) users[term].push_back(filter);
  }
  const auto commonest = std::ranges::max_element(users, {}, [](const auto& entry) { return entry.second.size(); });
  return commonest != users.end() && commonest->second.size() > 1 ? commonest->second : std::vector<Node*>();
}

void factor(Graph& graph, std::vector<Node*> filters) {
  for (std::vector<Node*> group; !(group = sharing_a_term(filters)).empty();) {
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
      std::erase(filters, filter);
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
    factor(graph, std::move(filters));
  }
}

}  // namespace tq
