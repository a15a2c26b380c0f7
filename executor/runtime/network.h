// The operators of a graph, built and connected.
#pragma once

#include "executor/runtime/divided.h"
#include "executor/runtime/work_plan.h"

namespace tq {

class Network final : public Pause {
 public:
  // Builds everything below the source, and loads the tables.
  explicit Network(Runtime& runtime);
  ~Network() override;

  // As many as were asked for, or fewer if their buffers would not fit.
  size_t threads() const { return threads_; }
  // How many chunks they work on at once.
  size_t slots() const { return threads_ * lanes_per_thread_; }
  bool takes_turns() const { return takes_turns_; }

  // A new copy of the source's region.
  std::unique_ptr<Region> make_source_region();
  // Null unless a division starts at this node.
  Divided* divided_at(const Node& node) const { return divided_.contains(&node) ? divided_.at(&node).get() : nullptr; }
  // Says whether threads run the divisions' partitions as stages.
  void set_staged(bool is_staged);
  // If so, batches must carry their packets' numbers.
  bool has_partitions() const { return !divided_.empty(); }

  // Shows each result that waits for the end of input as it would be now.
  void preview();
  void preview_to(std::span<Sink* const> sinks) override;
  // Tells those results' sinks that the real rows follow.
  void end_previews();
  void reload(const std::function<const LookupTable&(const LookupTable& first)>& newest) override;
  void record_peaks();

 private:
  struct Part {
    std::shared_ptr<Operator> op;
    std::unique_ptr<Region> region;
    std::vector<Receiver*> inputs;
    std::vector<std::unique_ptr<Receiver>> links;  // what comes before the operator's own inputs
  };
  using Parts = std::unordered_map<const Node*, Part>;

  size_t copies_of(const Node& node) const { return copies_.contains(&node) ? copies_.at(&node) : 1; }
  bool prints_apart(const Node& result) const;
  void build(const Node& node, Parts& parts, bool is_preview);
  LeafFinder leaf_finder(Parts& parts);
  void charge_fixed_need();
  std::vector<const Node*> previewed_below(const Node& root) const;

  Runtime& runtime_;
  Factory factory_;
  const Copies copies_ = plan_copies(runtime_);
  Parts parts_;
  std::unordered_map<const Node*, std::unique_ptr<Divided>> divided_;
  std::set<Sink*> previewed_;
  size_t threads_ = runtime_.options.threads;
  const bool takes_turns_ = should_take_turns(runtime_);
  size_t lanes_per_thread_ = runtime_.options.lanes_per_thread;
  size_t fixed_need_ = 0;
};

}  // namespace tq
