// Computes the packet fields that are read after an operator before it, so that it carries a few columns instead of
// whole packets. That keeps buffers and spill files small, and moves the work to where threads run it in parallel.
#include "optimizer/passes.h"

namespace tq {
namespace {

// A place, after the operator, where an expression is evaluated over its records.
struct Use {
  Expr* expr;
  bool after_filter;
};

class Shrinker {
 public:
  Shrinker(Graph& graph, Node& node, const Readers& readers) : graph_(graph), node_(node), traits_(traits_of(node)) {
    if (node.condition) uses_.push_back({&node.condition, false});
    if (traits_.passes_columns) add_later_columns(node);
    collect(node, readers, false);
  }

  // Returns the operator that computes the fields, if it adds one.
  Node* run() {
    const auto is_packet = [&](const Use& use) {
      return (*use.expr)->type->kind == Kind::Packet && classify(*use.expr).is_early;
    };
    if (std::ranges::any_of(uses_, is_packet)) return nullptr;
    for (const Use& use : uses_)
      *use.expr = hoist(*use.expr, traits_.carrying == NodeTraits::Carrying::Copies || !use.after_filter);
    if (compute_.outputs.empty()) return nullptr;
    if (traits_.passes_columns) {
      compute_.input().node = node_.input().node;
      compute_.label = node_.label;
      return node_.input().node = graph_.add(std::move(compute_));
    }
    for (Port& port : node_.inputs) {
      ExprMap in_port;
      for (size_t i = 0; i < node_.outputs.size(); ++i) in_port[node_.outputs[i]] = port.args[i];
      for (const Expr field : compute_.input().args) port.args.push_back(graph_.exprs.substitute(field, in_port));
    }
    node_.outputs.insert(node_.outputs.end(), compute_.outputs.begin(), compute_.outputs.end());
    return nullptr;
  }

 private:
  struct Class {
    bool is_early = true;  // it reads only columns that exist before the operator
    bool reads_packet = false;
  };

  void add_later_columns(const Node& node) {
    for (const Expr column : node.added_columns()) later_.insert(column);
  }

  void collect(const Node& from, const Readers& readers, bool after_filter) {
    for (const auto& [node, port] : readers.at(&from)) {
      node->for_each_read(port, [&](Expr& expr) { uses_.push_back({&expr, after_filter}); });
      const NodeTraits traits = traits_of(*node);
      if (port > 0 || !traits.passes_columns) continue;
      add_later_columns(*node);
      if (traits.passes_records) collect(*node, readers, after_filter || node->is<FilterSpec>());
    }
  }

  Class classify(Expr expr) {
    if (expr->kind == ExprKind::Column) return {!later_.contains(expr), expr->type->kind == Kind::Packet};
    if (const auto found = classes_.find(expr); found != classes_.end()) return found->second;
    Class result;
    for (const Expr arg : expr->args) {
      const Class part = classify(arg);
      result = {result.is_early && part.is_early, result.reads_packet || part.reads_packet};
    }
    return classes_[expr] = result;
  }

  Expr hoist(Expr expr, bool at_any_cost) {
    const Class kind = classify(expr);
    if (!kind.reads_packet || expr->args.empty()) return expr;
    if (const auto done = hoisted_.find(expr); done != hoisted_.end()) return done->second;
    if (kind.is_early && (at_any_cost || expr->cost <= kCheapField)) {
      compute_.input().args.push_back(expr);
      return hoisted_[expr] = compute_.outputs.emplace_back(graph_.exprs.column_like(expr, to_text(expr)));
    }
    if (kind.is_early) return expr;
    Exprs args;
    for (const Expr arg : expr->args) args.push_back(hoist(arg, at_any_cost));
    return hoisted_[expr] = graph_.exprs.with_args(expr, std::move(args));
  }

  Graph& graph_;
  Node& node_;
  const NodeTraits traits_;
  std::vector<Use> uses_;
  std::unordered_set<Expr> later_;
  std::unordered_map<Expr, Class> classes_;
  ExprMap hoisted_;
  Node compute_{.spec = ComputeSpec{}, .inputs = {{}}};
};

}  // namespace

void shrink_records(Graph& graph) {
  Readers readers = readers_of(graph);
  for (size_t i = graph.nodes.size(); i-- > 0;) {
    Node& node = *graph.nodes[i];
    if (traits_of(node).carrying == NodeTraits::Carrying::Passes) continue;
    Node* compute = Shrinker(graph, node, readers).run();
    if (!compute) continue;
    for (Reader& reader : readers[compute->input().node]) {
      if (reader.node == &node && reader.port == 0) reader.node = compute;
    }
    readers[compute] = {{&node, 0}};
  }
  // A union's packets may now be unread.
  graph.tidy();
  prune_unused(graph);
}

}  // namespace tq
