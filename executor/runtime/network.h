// The operators of a graph, built and connected.
#pragma once

#include "executor/runtime/region.h"
#include "executor/spill/spiller.h"

namespace tq {

class Network {
 public:
  // Builds everything below the source, and loads the tables.
  explicit Network(Runtime& runtime);
  ~Network();

  // As many as were asked for, or fewer if their buffers would not fit.
  size_t threads() const { return threads_; }

  // A new copy of the source's region.
  std::unique_ptr<Region> make_source_region();

  // The source's leaves, in groups that share no state. Threads take turns at each group on its own.
  std::vector<std::vector<size_t>> independent_leaves(const Region& region) const;

  // If so, batches must carry their packets' numbers.
  bool has_partitions() const;

  // Shows each result that waits for the end of input as it would be now.
  void preview();
  // Tells those results' sinks that the real rows follow.
  void end_previews();
  void record_peaks();

 private:
  class Meter;
  struct Part {
    std::unique_ptr<Operator> op;
    std::unique_ptr<Region> region;
    std::vector<std::unique_ptr<Meter>> meters;
  };
  using Parts = std::unordered_map<const Node*, Part>;

  std::unique_ptr<Operator> make_operator(const Node& node, bool is_preview);
  std::unique_ptr<Region> make_region(const Node& root, const Exprs& columns, Parts& parts);
  const Node* tail_of(const Node& node) const;
  Spiller::Tail make_tail(const Node& head, const Node& aggregate, const Exprs& columns);
  size_t partitions_for(const Node& node) const;
  void charge_fixed_need();
  void build(const Node& node, Parts& parts, bool is_preview);
  std::vector<const Node*> previewed_below(const Node& root) const;

  Runtime& runtime_;
  Readers readers_;
  std::unordered_map<const Node*, Demand> demands_;
  std::unordered_map<const Node*, const Node*> tails_;  // for each Spiller::Tail: by its `agg`, and by its head
  Parts parts_;
  std::set<Sink*> previewed_;
  size_t threads_ = runtime_.options.threads;
  size_t fixed_need_ = 0;
};

}  // namespace tq
