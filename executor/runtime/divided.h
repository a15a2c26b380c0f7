// The operators of a division, copied for each partition, and the exits at which the copies' rows are merged.
//
// Every partition gets the same batches, and takes its own rows from them. As a receiver it runs them all in turn.
#pragma once

#include "executor/runtime/factory.h"
#include "executor/runtime/partition_ends.h"

namespace tq {

class Divided final : public Receiver {
 public:
  // `find_outside` gives the operators that read the division.
  Divided(const Division& division, size_t count, const Factory& factory, const LeafFinder& find_outside);

  const Division& division() const { return division_; }
  const Reads& reads() const { return reads_; }
  size_t count() const { return copies_.size(); }
  // Those of one copy.
  const Operator& operator_of(const Node& node) const { return *copies_[0].operators.at(&node); }

  // Each partition, and the merge, may run on a thread of its own.
  Receiver& partition(size_t index) { return *copies_[index].input; }
  void merge();

  void push(const Batch& batch) override;
  void advance(Stamp stamp) override;

 private:
  struct Copy {
    std::unordered_map<const Node*, std::unique_ptr<Operator>> operators;
    std::vector<std::unique_ptr<Receiver>> links;
    Receiver* input = nullptr;
  };

  void build(Copy& copy, Partition partition, const Factory& factory, const LeafFinder& find_outside);
  void plan_shares();

  const Division& division_;
  Reads reads_;
  std::deque<Exit> exits_;
  std::map<std::pair<const Node*, size_t>, Exit*> exits_by_reader_;
  std::deque<Copy> copies_;
};

}  // namespace tq
