// The operators of a division, copied for each partition, and the exits at which the copies' rows are merged.
//
// Every partition of a division that reads the source's region gets the same batches, and takes its own rows from
// them. Those of an inner division get copies of their rows.
#pragma once

#include "executor/runtime/factory.h"
#include "executor/runtime/partition_ends.h"

namespace tq {

class Divided {
 public:
  // `find_outside` gives the operators that read the division.
  Divided(const Division& division, size_t count, const Factory& factory, const LeafFinder& find_outside);

  const Division& division() const { return division_; }
  // Unless it is staged, this runs all the partitions in turn, and the merge.
  Leaf input(size_t port) { return {&inputs_[port], &inputs_[port].reads}; }
  size_t count() const { return copies_.size(); }
  // Those of one copy.
  const Operator& operator_of(const Node& node) const { return *copies_[0].operators.at(&node); }

  // While it is staged, each partition, and the merge, may run on a thread of its own. A partition of an inner division
  // is run by drain(), and any other through partition().
  void set_staged(bool is_staged) { is_staged_ = is_staged; }
  void drain(size_t index);
  Receiver& partition(size_t index, size_t port) { return *copies_[index].inputs[port]; }
  void merge();

 private:
  struct Input final : Receiver {
    Input(Divided& owner, size_t port);
    void push(const Batch& batch) override;
    void advance(Stamp stamp) override;

    Divided& owner;
    const size_t port;
    Reads reads;
    // Of an inner division, whose batches need not come from a region that would hash them.
    std::optional<KeyLayout> shares;
    KeyBatch hashed;
  };
  struct Copy {
    std::unordered_map<const Node*, std::unique_ptr<Operator>> operators;
    std::vector<std::unique_ptr<Receiver>> links;
    std::vector<Receiver*> inputs;
    std::deque<Handover> handovers;
  };

  void build(Copy& copy, Partition partition, const Factory& factory, const LeafFinder& find_outside);

  const Division& division_;
  std::deque<Input> inputs_;
  std::deque<Exit> exits_;
  std::map<std::pair<const Node*, size_t>, Exit*> exits_by_reader_;
  std::deque<Copy> copies_;
  bool is_staged_ = false;
};

}  // namespace tq
