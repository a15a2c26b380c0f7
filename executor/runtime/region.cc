#include "executor/runtime/region.h"

namespace tq {

Region::Region(const Node& root, const Exprs& columns, const Readers& readers, const LeafFinder& find_leaf,
               Report& report)
    : evaluator_(columns, report) {
  add_branches(root, readers, find_leaf, branches_);
}

void Region::add_branches(const Node& node, const Readers& readers, const LeafFinder& find_leaf,
                          std::vector<Branch>& branches) {
  for (const Reader& reader : readers.at(&node)) {
    const Node& next = *reader.node;
    if (const auto* filter = next.as<FilterSpec>()) {
      Branch branch{.condition = evaluator_.compile(next.input().args[0], filter->adaptive),
                    .rows = std::vector<Row>(kBatchCapacity)};
      add_branches(next, readers, find_leaf, branch.branches);
      branches.push_back(std::move(branch));
    } else if (next.is<ComputeSpec>()) {
      for (size_t i = 0; i < next.outputs.size(); ++i) evaluator_.define(next.outputs[i], next.input().args[i]);
      add_branches(next, readers, find_leaf, branches);
    } else if (const Leaf leaf = find_leaf(reader); !leaf.partitions.empty()) {
      branches.push_back({.leaf = leaves_.size()});
      for (Receiver* partition : leaf.partitions) {
        Outlet& each = leaves_.emplace_back();
        each.receiver = partition;
        each.reads = leaf.reads;
        each.partitions = leaf.partitions.size();
        each.reader = reader;
      }
      Outlet& outlet = leaves_[branches.back().leaf];
      for (const Expr column : leaf.reads->columns) outlet.steps.push_back(evaluator_.compile(column));
      outlet.columns.resize(outlet.steps.size());
    }
  }
}

void Region::run(std::vector<Branch>& branches, const Batch& batch, Selection selection, bool delivers) {
  for (Branch& branch : branches) {
    if (branch.condition) {
      const Selection passed = evaluator_.select(branch.condition, selection, branch.rows.data());
      if (!passed.rows.empty() || !batch.marks.empty()) run(branch.branches, batch, passed, delivers);
      continue;
    }
    Outlet& outlet = leaves_[branch.leaf];
    for (size_t i = 0; i < outlet.steps.size(); ++i)
      outlet.columns[i] = evaluator_.evaluate(outlet.steps[i], selection);
    outlet.batch = {outlet.columns, selection.rows, batch.marks, batch.epoch, batch.clocks, batch.ordinals};
    outlet.batch.runs = batch.runs;
    if (outlet.reads->keys) {
      outlet.reads->keys->encode(outlet.columns, selection.rows, outlet.keys);
      outlet.batch.keys = &outlet.keys;
    }
    if (outlet.partitions > 1) divide(branch.leaf);
    for (size_t i = 0; delivers && i < outlet.partitions; ++i) deliver(branch.leaf + i);
  }
}

void Region::divide(size_t first_leaf) {
  // A table uses the top half of a hash, and its spiller the bits above the lowest four.
  const size_t mask = leaves_[first_leaf].partitions - 1;
  Batch whole = leaves_[first_leaf].batch;
  sequences_.resize(kBatchCapacity);
  whole.sequences = sequences_.data();
  for (size_t i = 0; i <= mask; ++i) leaves_[first_leaf + i].rows.clear();
  for (const Row row : whole.rows) {
    sequences_[row] = {whole.ordinals[row]};
    leaves_[first_leaf + (whole.keys->hash(row) & mask)].rows.push_back(row);
  }
  for (size_t i = 0; i <= mask; ++i) {
    Outlet& outlet = leaves_[first_leaf + i];
    outlet.batch = whole;
    outlet.batch.rows = outlet.rows;
  }
}

void Region::push(const Batch& batch) { run(branches_, batch, evaluator_.begin(batch.columns, batch.rows), true); }

void Region::prepare(const Batch& batch) { run(branches_, batch, evaluator_.begin(batch.columns, batch.rows), false); }

void Region::deliver(size_t leaf) {
  Outlet& outlet = leaves_[leaf];
  if (!outlet.batch.empty()) outlet.receiver->push(std::exchange(outlet.batch, {}));
}

void Region::advance(Stamp stamp) {
  for (const Outlet& outlet : leaves_) outlet.receiver->advance(stamp);
}

}  // namespace tq
