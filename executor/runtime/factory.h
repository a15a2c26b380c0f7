// Makes the operator for a node, with its spiller and its tail, and the regions between operators.
#pragma once

#include "executor/runtime/region.h"
#include "executor/spill/spiller.h"

namespace tq {

class Factory {
 public:
  explicit Factory(Runtime& runtime);

  Runtime& runtime() const { return runtime_; }
  const Readers& readers() const { return readers_; }
  // Whether another node's operator does this one's work.
  bool is_in_tail(const Node& node) const { return in_tails_.contains(&node); }
  // The node whose rows the operator for this one gives.
  const Node& last_of(const Node& node) const { return tails_.contains(&node) ? *tails_.at(&node).back() : node; }

  // Of any kind but a result.
  std::unique_ptr<Operator> make(const Node& node) const;
  // Unless it is a window or a join that a division starts with, its rows must come numbered.
  std::unique_ptr<Operator> make_copy(const Node& node, Partition partition) const;
  std::unique_ptr<Region> make_region(const Node& root, const Exprs& columns, const LeafFinder& find_leaf,
                                      Region::Sequences sequences = Region::Sequences::Dropped) const;

 private:
  std::unique_ptr<KeyedOperator> make_keyed(const Node& node, bool is_ranked) const;
  std::unique_ptr<Operator> with_spiller(const Node& node, unsigned level) const;
  Spiller::Tail make_tail(const Node& head, const Exprs& columns) const;

  Runtime& runtime_;
  const Readers readers_;
  const std::unordered_map<const Node*, Demand> demands_;
  std::unordered_map<const Node*, std::vector<const Node*>> tails_;
  std::set<const Node*> in_tails_;
};

}  // namespace tq
