// The stateless part of the graph below one operator: a tree of filters, whose leaves are the next operators' inputs.
//
// One evaluator serves the whole tree, so what several branches need is computed once. A region also packs and hashes
// each leaf's keys. That makes it all the work on a batch that needs no state, and each thread has its own copy of the
// source's region.
#pragma once

#include "executor/runtime/operator.h"
#include "plan/evaluator.h"

namespace tq {

struct Leaf {
  std::vector<Receiver*> partitions;  // a power of two; mostly one, and none if the operator is left out
  const Reads* reads = nullptr;
};
using LeafFinder = std::function<Leaf(const Reader&)>;

class Region final : public Receiver {
 public:
  Region(const Node& root, const Exprs& columns, const Readers& readers, const LeafFinder& find_leaf, Report& report);

  void push(const Batch& batch) override;
  void advance(Stamp stamp) override;

  // push() in two parts. What prepare() makes stays valid until the next call, as long as `batch` does.
  void prepare(const Batch& batch);
  void deliver(size_t leaf);
  void advance(size_t leaf, Stamp stamp) { leaves_[leaf].receiver->advance(stamp); }
  size_t leaf_count() const { return leaves_.size(); }
  const Reader& reader_of(size_t leaf) const { return leaves_[leaf].reader; }

 private:
  // The partitions of one operator are outlets in a row, of which the first evaluates for all.
  struct Outlet {
    Receiver* receiver = nullptr;
    const Reads* reads = nullptr;
    size_t partitions = 1;
    Reader reader{};
    std::vector<Evaluator::Step*> steps;
    std::vector<Column> columns;
    KeyBatch keys;
    std::vector<Row> rows;
    Batch batch;
  };
  struct Branch {
    Evaluator::Step* condition = nullptr;  // of a filter; else this is a leaf
    size_t leaf = 0;
    std::vector<Branch> branches;
    std::vector<Row> rows;
  };

  void add_branches(const Node& node, const Readers& readers, const LeafFinder& find_leaf,
                    std::vector<Branch>& branches);
  void run(std::vector<Branch>& branches, const Batch& batch, Selection selection, bool delivers);

  void divide(size_t first_leaf);

  Evaluator evaluator_;
  std::vector<Sequence> sequences_;
  std::vector<Branch> branches_;
  std::deque<Outlet> leaves_;
};

}  // namespace tq
