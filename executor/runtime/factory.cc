#include "executor/runtime/factory.h"

namespace tq {

Factory::Factory(Runtime& runtime)
    : runtime_(runtime), readers_(readers_of(runtime.graph)), demands_(demand_of(runtime.graph)) {
  if (!runtime.may_spill() || runtime.options.profile) return;
  for (const auto& node : runtime.graph.nodes) {
    std::vector<const Node*> tail = tail_of(*node, readers_);
    in_tails_.insert(tail.begin(), tail.end());
    if (!tail.empty()) tails_[node.get()] = std::move(tail);
  }
}

std::unique_ptr<Operator> Factory::make(const Node& node) const {
  const Demand& demand = demands_.at(&node);
  if (const auto* window = node.as<TimeWindowSpec>(); window && !node.input().window)
    return window->is_pane ? make_panes(node, demand, runtime_) : make_time_window(node, demand, runtime_);
  if (node.is<JoinSpec>()) return make_join(node, demand, runtime_, false);
  if (node.is<UnionSpec>()) return make_union(node, demand, runtime_);
  if (node.is<UnnestSpec>()) return make_unnest(node, demand, runtime_);
  if (node.is<RewriteSpec>()) return make_rewrite(node, demand, runtime_);
  return runtime_.may_spill() ? with_spiller(node, 0) : make_keyed(node, false);
}

std::unique_ptr<Operator> Factory::make_copy(const Node& node, Partition partition) const {
  if (node.is<TimeWindowSpec>()) return make_time_window(node, demands_.at(&node), runtime_, partition);
  return node.is<JoinSpec>() ? make_join(node, demands_.at(&node), runtime_, true) : with_spiller(node, 1);
}

std::unique_ptr<KeyedOperator> Factory::make_keyed(const Node& node, bool is_ranked) const {
  const Demand& demand = demands_.at(&node);
  return node.is<AggregateSpec>()    ? make_aggregate(node, demand, runtime_, is_ranked)
         : node.is<TimeWindowSpec>() ? make_time_window(node, demand, runtime_)
         : node.is<RunningSpec>()    ? make_running(node, demand, runtime_)
         : node.is<OrderSpec>()      ? make_order(node, demand, runtime_)
         : node.is<TrackSpec>()      ? make_track(node, demand, runtime_)
         : node.is<SessionSpec>()    ? make_session(node, demand, runtime_)
                                     : make_moving(node, demand, runtime_);
}

std::unique_ptr<Operator> Factory::with_spiller(const Node& node, unsigned level) const {
  Spiller::TailMaker tail_maker;
  if (tails_.contains(&node)) tail_maker = [this, &node](const Exprs& columns) { return make_tail(node, columns); };
  return std::make_unique<Spiller>(make_keyed(node, level > 0), node, runtime_, level, tail_maker);
}

Spiller::Tail Factory::make_tail(const Node& head, const Exprs& columns) const {
  Spiller::Tail tail;
  const Node* above = &head;
  for (const Node* node : tails_.at(&head)) {
    KeyedOperator* previous = tail.operators.empty() ? nullptr : tail.operators.back().get();
    KeyedOperator& op = *tail.operators.emplace_back(make_keyed(*node, false));
    const auto find_leaf = [&op](const Reader&) { return Leaf{&op, &op.reads(0)}; };
    tail.regions.push_back(make_region(*std::exchange(above, node), previous ? previous->emits() : columns, find_leaf,
                                       Region::Sequences::Kept));
    if (previous) previous->output().connect(tail.regions.back().get());
  }
  return tail;
}

std::unique_ptr<Region> Factory::make_region(const Node& root, const Exprs& columns, const LeafFinder& find_leaf,
                                             Region::Sequences sequences) const {
  return std::make_unique<Region>(root, columns, readers_, find_leaf, runtime_.report, sequences);
}

}  // namespace tq
