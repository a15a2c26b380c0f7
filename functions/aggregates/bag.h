// The distinct values of a group, behind count_distinct and the quantiles. It holds either words, each with a count,
// or encoded values. Zero bytes are an empty bag.
#pragma once

#include "functions/aggregates/sorted_runs.h"
#include "functions/aggregates/value_table.h"

namespace tq {

class Bag {
 public:
  void add(uint64_t word, uint64_t count, Heap& heap) { values_.table.add(word, count, heap); }
  void add(Bytes value, Heap& heap) {
    holds_nodes_ = true;
    values_.claim(value, heap);
  }
  void merge(const Bag& other, AggregateContext& context);
  void destroy(Heap& heap);

  // Moves the values to a sorted run in `context.spill`, unless they are too few to be worth it.
  void shed(AggregateContext& context);

  uint64_t count_distinct(AggregateContext& context);
  // The word of rank `rank_of(n)`, from 1, among the n that were added; nothing if there are none.
  std::optional<uint64_t> word_at(const std::function<uint64_t(uint64_t n)>& rank_of, AggregateContext& context);

  void save(std::string& out, AggregateContext& context);
  void load(Bytes& in, bool holds_words, Heap& heap);

 private:
  void clear_table(Heap& heap);
  SortedRuns& runs(Heap& heap);
  // Leaves all the values in runs.
  SortedRuns& flush(AggregateContext& context);

  ValueTable values_;
  SortedRuns* runs_;
  bool holds_nodes_;
};

// The members that the folds over a bag share.
struct BagFold {
  static constexpr bool kMergesExactly = true;
  using State = Bag;
  void merge(Bag& bag, const Bag& later, AggregateContext& context) const { bag.merge(later, context); }
  void destroy(Bag& bag, Heap& heap) const { bag.destroy(heap); }
  void save(Bag& bag, std::string& out, AggregateContext& context) const { bag.save(out, context); }
  void shed(Bag& bag, AggregateContext& context) const { bag.shed(context); }
  void load(Bag& bag, Bytes& in, AggregateContext& context) const { bag.load(in, holds_words, context.heap); }
  bool holds_words = true;
};

}  // namespace tq
