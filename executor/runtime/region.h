// The stateless part of the graph below one operator: a tree of filters, whose leaves are the next operators' inputs.
//
// One evaluator serves the whole tree, so what several branches need is computed once. A region also packs and hashes
// each leaf's keys. That makes it all the work on a batch that needs no state, and the source's region has a copy for
// each batch that threads work on at once.
#pragma once

#include "executor/runtime/operator.h"
#include "executor/runtime/row_printer.h"
#include "plan/evaluator.h"

namespace tq {

struct Leaf {
  Receiver* receiver = nullptr;  // null if the operator is left out
  const Reads* reads = nullptr;
};
using LeafFinder = std::function<Leaf(const Reader&)>;

class Region final : public Receiver {
 public:
  // Rows keep their sequences only as long as they are among operators whose work is divided together.
  enum class Sequences : uint8_t { Dropped, Kept };

  Region(const Node& root, const Exprs& columns, const Readers& readers, const LeafFinder& find_leaf, Report& report,
         Sequences sequences = Sequences::Dropped);

  void push(const Batch& batch) override;
  void advance(Stamp stamp) override;

  // Does what push() does, but keeps the leaves' batches. They stay valid until the next call, as long as `batch` does.
  void prepare(const Batch& batch);
  // Makes their packets safe for several threads to read.
  void share_packets();
  const Batch& prepared(size_t leaf) const { return leaves_[leaf].batch; }
  size_t leaf_count() const { return leaves_.size(); }
  const Reader& reader_of(size_t leaf) const { return leaves_[leaf].reader; }
  Leaf leaf(size_t index) const { return leaves_[index].leaf; }

 private:
  struct Outlet {
    Leaf leaf;
    Reader reader{};
    std::vector<Evaluator::Step*> steps;
    std::vector<Column> columns;
    KeyBatch keys;
    const Outlet* same_keys = nullptr;  // an earlier leaf that has these keys, for these rows at least
    KeyBatch shares;
    std::unique_ptr<RowPrinter> printer;
    Batch batch;
  };
  struct Branch {
    Evaluator::Step* condition = nullptr;  // of a filter; else this is a leaf
    size_t leaf = 0;
    std::vector<Branch> branches;
    std::vector<Row> rows;
  };

  // The leaves that have packed keys, by those keys.
  using KeyOwners = std::map<Exprs, const Outlet*>;

  void add_branches(const Node& node, const Readers& readers, const LeafFinder& find_leaf,
                    std::vector<Branch>& branches, KeyOwners& owners);
  void run(std::vector<Branch>& branches, const Batch& batch, Selection selection, bool delivers);
  void fill(Outlet& outlet, const Batch& batch, Selection selection);

  Evaluator evaluator_;
  const Sequences sequences_;
  std::vector<Branch> branches_;
  std::deque<Outlet> leaves_;
  std::vector<Receiver*> receivers_;  // theirs, close together for advance()
};

}  // namespace tq
