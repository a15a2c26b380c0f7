#include "executor/runtime/region.h"

#include "types/digest.h"

namespace tq {
namespace {

Exprs key_columns(const Reads& reads) {
  Exprs columns;
  for (size_t i = 0; reads.keys && i < reads.keys->key_count(); ++i)
    columns.push_back(reads.columns[reads.keys->column_of(i)]);
  return columns;
}

}  // namespace

Region::Region(const Node& root, const Exprs& columns, const Readers& readers, const LeafFinder& find_leaf,
               Report& report, Sequences sequences)
    : evaluator_(columns, report), sequences_(sequences) {
  KeyOwners owners;
  add_branches(root, readers, find_leaf, branches_, owners);
}

void Region::add_branches(const Node& node, const Readers& readers, const LeafFinder& find_leaf,
                          std::vector<Branch>& branches, KeyOwners& owners) {
  for (const Reader& reader : readers.at(&node)) {
    const Node& next = *reader.node;
    if (const auto* filter = next.as<FilterSpec>()) {
      Branch branch{.condition = evaluator_.compile(next.input().args[0], filter->adaptive),
                    .rows = std::vector<Row>(kBatchCapacity)};
      KeyOwners with_inner = owners;
      add_branches(next, readers, find_leaf, branch.branches, with_inner);
      branches.push_back(std::move(branch));
    } else if (next.is<ComputeSpec>()) {
      for (size_t i = 0; i < next.outputs.size(); ++i) evaluator_.define(next.outputs[i], next.input().args[i]);
      add_branches(next, readers, find_leaf, branches, owners);
    } else if (const Leaf leaf = find_leaf(reader); leaf.receiver) {
      branches.push_back({.leaf = leaves_.size()});
      Outlet& outlet = leaves_.emplace_back();
      outlet.leaf = leaf;
      receivers_.push_back(leaf.receiver);
      outlet.reader = reader;
      for (const Expr column : leaf.reads->columns) outlet.steps.push_back(evaluator_.compile(column));
      outlet.columns.resize(outlet.steps.size());
      if (const Exprs keys = key_columns(*leaf.reads); !keys.empty()) {
        const auto [owner, is_first] = owners.try_emplace(keys, &outlet);
        if (!is_first && leaf.reads->keys->packs_as(*owner->second->leaf.reads->keys)) outlet.same_keys = owner->second;
      }
      if (leaf.reads->printed_for) outlet.printer = RowPrinter::of(*leaf.reads->printed_for);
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
    fill(outlet, batch, selection);
    if (delivers && !outlet.batch.empty()) outlet.leaf.receiver->push(outlet.batch);
  }
}

void Region::fill(Outlet& outlet, const Batch& batch, Selection selection) {
  const Reads& reads = *outlet.leaf.reads;
  for (size_t i = 0; i < outlet.steps.size(); ++i) outlet.columns[i] = evaluator_.evaluate(outlet.steps[i], selection);
  outlet.batch = {outlet.columns, selection.rows, batch.marks, batch.epoch, batch.clocks, batch.ordinals};
  outlet.batch.runs = batch.runs;
  outlet.batch.block = batch.block;
  if (sequences_ == Sequences::Kept) outlet.batch.sequences = batch.sequences;
  if (reads.keys) {
    if (!outlet.same_keys) reads.keys->encode(outlet.columns, selection.rows, outlet.keys);
    outlet.batch.keys = outlet.same_keys ? &outlet.same_keys->keys : &outlet.keys;
    if (reads.shares_by_keys) outlet.batch.shares = outlet.batch.keys->hashes();
  }
  if (reads.shares) {
    reads.shares->encode(outlet.columns, selection.rows, outlet.shares);
    outlet.batch.shares = outlet.shares.hashes();
  }
  if (outlet.printer) outlet.batch.columns = outlet.printer->print(outlet.columns, selection.rows);
}

void Region::push(const Batch& batch) { run(branches_, batch, evaluator_.begin(batch.columns, batch.rows), true); }

void Region::prepare(const Batch& batch) {
  for (Outlet& outlet : leaves_) outlet.batch.rows = {};
  run(branches_, batch, evaluator_.begin(batch.columns, batch.rows), false);
}

// A digest is worth completing only for a leaf that has many of its rows.
void Region::share_packets() {
  constexpr size_t kRowsForOneKept = 4;
  for (Outlet& outlet : leaves_) {
    for (Column& column : outlet.columns) {
      if (!column.digest || outlet.batch.rows.empty()) continue;
      if (outlet.batch.rows.size() * kRowsForOneKept >= column.digest->count) {
        column.digest->complete();
      } else {
        column.digest = nullptr;
      }
    }
  }
}

void Region::advance(Stamp stamp) {
  for (Receiver* receiver : receivers_) receiver->advance(stamp);
}

}  // namespace tq
