#include "executor/runtime/network.h"

#include <fmt/core.h>

#include <chrono>

#include "base/error.h"
#include "executor/operators/aggregate/partitioned.h"

namespace tq {

// Counts the rows that reach an operator, and the time that it takes, less that of the operators after it.
class Network::Meter final : public Receiver {
 public:
  Meter(Receiver& next, NodeProfile& profile) : next_(next), profile_(profile) {}

  void push(const Batch& batch) override {
    profile_.rows += batch.rows.size();
    timed([&] { next_.push(batch); });
  }
  void advance(Stamp stamp) override {
    timed([&] { next_.advance(stamp); });
  }

 private:
  template <class Work>
  void timed(Work work) {
    thread_local double nested = 0;
    const double outer = std::exchange(nested, 0);
    const auto start = std::chrono::steady_clock::now();
    work();
    const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    profile_.seconds += seconds - nested;
    nested = outer + seconds;
  }

  Receiver& next_;
  NodeProfile& profile_;
};

Network::Network(Runtime& runtime)
    : runtime_(runtime), readers_(readers_of(runtime.graph)), demands_(demand_of(runtime.graph)) {
  const auto& nodes = runtime.graph.nodes;
  size_t growing = 0;
  size_t queues = 0;
  for (const auto& node : nodes) {
    growing += can_grow(*node) ? partitions_for(*node) * node->inputs.size() : 0;
    growing += node->is<TimeWindowSpec>() && node->input().window;
    if (const Node* tail = tail_of(*node)) tails_[node.get()] = tails_[tail] = tail;
    queues += node->inputs.size() > 1 ? node->inputs.size() : 0;
  }
  runtime.memory.plan(growing, queues);
  for (size_t i = nodes.size(); i-- > 0;) build(*nodes[i], parts_, false);
  charge_fixed_need();
  for (const auto& node : nodes) {
    const auto* table = node->as<TableSpec>();
    if (table) send_table(*table->table, *make_region(*node, node->outputs, parts_));
  }
}

Network::~Network() { runtime_.budget.refund(fixed_need_); }

// Batch buffers are allocated outside the operators' heaps, so they are charged as a whole.
void Network::charge_fixed_need() {
  constexpr size_t kOperatorBytes = 24 << 10;
  constexpr size_t kJoinBytes = 192 << 10;
  // The process's own share of the limit covers a small query.
  constexpr size_t kAllowedFor = 1 << 20;
  const auto batch_bytes = [](const auto& columns) {
    size_t width = 0;
    for (const Expr column : columns) width += column->type->width + 1;
    return width * kBatchCapacity;
  };
  size_t operators = 0;
  ExprSet computed;  // in a region, of which each thread has its own
  size_t key_words = 0;
  for (const auto& [node, part] : parts_) {
    const size_t emitted = batch_bytes(part.op->emits());
    const size_t buffers = node->is<AggregateSpec, OrderSpec>() ? std::min(emitted, kLargestBuiltBatch) : emitted;
    operators += node->is<ResultSpec>() ? 0 : part.op->partitions() * (kOperatorBytes + buffers);
    operators += node->is<JoinSpec>() ? kJoinBytes : 0;
    for (size_t port = 0; port < node->inputs.size(); ++port) {
      const Reads& reads = part.op->reads(port);
      for (const Expr column : reads.columns) {
        if (column->kind == ExprKind::Column || !computed.insert(column).second) continue;
        std::ranges::copy_if(column->args, std::inserter(computed, computed.end()), &ExprNode::is_constant);
      }
      key_words += reads.keys ? reads.keys->words() + 1 : 0;
    }
  }
  const size_t region = batch_bytes(computed) + key_words * 8 * kBatchCapacity;
  const auto need_on = [&](size_t threads) {
    return std::max(kAllowedFor, operators + (threads > 1 ? 3 * threads : 1) * region) - kAllowedFor;
  };
  while (threads_ > 1 && need_on(threads_) > runtime_.budget.limit() / 3) --threads_;
  const size_t need = need_on(threads_);
  const size_t most = runtime_.budget.limit() / 3 * 2;
  if (need > most) {
    throw RunError(
        fmt::format("the queries need {} MiB before any packet is read, and --memory leaves them {} MiB\n"
                    "hint: raise --memory, or run fewer queries at once",
                    (need >> 20) + 1, most >> 20));
  }
  runtime_.budget.charge(need, "the graph");
  fixed_need_ = need;
}

// One table keeps up with two or three threads, and needs no merging.
size_t Network::partitions_for(const Node& node) const {
  constexpr size_t kMostPartitions = 16;
  const ExecuteOptions& options = runtime_.options;
  if (options.threads < 4 || !runtime_.may_spill() || options.preview || options.profile || !node.is<AggregateSpec>() ||
      node.input().window || node.input().keys.empty()) {
    return 1;
  }
  const Node* above = node.input().node;
  while (above->is<FilterSpec, ComputeSpec>()) above = above->input().node;
  return above == runtime_.graph.source ? std::min(std::bit_floor(options.threads), kMostPartitions) : 1;
}

// The `agg` of each of a session's windows, if nothing else reads those and each group's state is small.
const Node* Network::tail_of(const Node& node) const {
  constexpr size_t kMostHeapBytes = 4 << 10;
  if (!node.is<SessionSpec>() || !runtime_.may_spill() || runtime_.options.profile) return nullptr;
  const Node* next = &node;
  do {
    if (readers_.at(next).size() != 1) return nullptr;
    next = readers_.at(next)[0].node;
  } while (next->is<FilterSpec, ComputeSpec>());
  if (!next->is<AggregateSpec>() || next->input().window != node.outputs[kWindowId] || !next->input().keys.empty())
    return nullptr;
  size_t bytes = 0;
  for (const AggregateCall& call : next->aggregates)
    bytes += call.overload.grows ? kMostHeapBytes : call.overload.heap_bytes;
  return bytes < kMostHeapBytes ? next : nullptr;
}

Spiller::Tail Network::make_tail(const Node& head, const Node& aggregate, const Exprs& columns) {
  Spiller::Tail tail{make_aggregate(aggregate, demands_.at(&aggregate), runtime_, false)};
  const Leaf leaf{{tail.aggregate.get()}, &tail.aggregate->reads(0)};
  tail.region = std::make_unique<Region>(
      head, columns, readers_, [&](const Reader&) { return leaf; }, runtime_.report);
  return tail;
}

bool Network::has_partitions() const {
  return std::ranges::any_of(parts_, [](const auto& entry) { return entry.second.op->partitions() > 1; });
}

std::unique_ptr<Operator> Network::make_operator(const Node& node, bool is_preview) {
  const Demand& demand = demands_.at(&node);
  if (node.is<TimeWindowSpec>() && !node.input().window) return make_time_window(node, demand, runtime_);
  if (node.is<JoinSpec>()) return make_join(node, demand, runtime_);
  if (node.is<UnionSpec>()) return make_union(node, demand, runtime_);
  if (node.is<UnnestSpec>()) return make_unnest(node, demand, runtime_);
  if (node.is<RewriteSpec>()) return make_rewrite(node, demand, runtime_);
  if (node.is<ResultSpec>()) return make_result(node, runtime_, is_preview);
  if (const size_t count = partitions_for(node); count > 1)
    return std::make_unique<PartitionedAggregate>(node, demand, runtime_, count);
  std::unique_ptr<KeyedOperator> keyed = node.is<AggregateSpec>()    ? make_aggregate(node, demand, runtime_, false)
                                         : node.is<TimeWindowSpec>() ? make_time_window(node, demand, runtime_)
                                         : node.is<RunningSpec>()    ? make_running(node, demand, runtime_)
                                         : node.is<OrderSpec>()      ? make_order(node, demand, runtime_)
                                         : node.is<TrackSpec>()      ? make_track(node, demand, runtime_)
                                         : node.is<SessionSpec>()    ? make_session(node, demand, runtime_)
                                                                     : make_moving(node, demand, runtime_);
  if (!runtime_.may_spill()) return keyed;
  Spiller::TailMaker tail_maker;
  if (tails_.contains(&node))
    tail_maker = [this, &node](const Exprs& columns) { return make_tail(node, *tails_.at(&node), columns); };
  return std::make_unique<Spiller>(std::move(keyed), node, runtime_, 0, tail_maker);
}

// Its readers must have been built.
void Network::build(const Node& node, Parts& parts, bool is_preview) {
  if (node.is<SourceSpec, TableSpec, FilterSpec, ComputeSpec>()) return;
  const Node& last = tails_.contains(&node) ? *tails_.at(&node) : node;
  if (tails_.contains(&node) && &last == &node) return;
  Part& part = parts[&node];
  part.op = make_operator(node, is_preview);
  part.region = make_region(last, part.op->emits(), parts);
  part.op->output().connect(part.region.get());
  Profile* profile = is_preview ? nullptr : runtime_.options.profile;
  for (size_t port = 0; profile && port < node.inputs.size(); ++port) {
    part.meters.push_back(std::make_unique<Meter>(part.op->input(port), (*profile)[&node]));
  }
}

std::unique_ptr<Region> Network::make_region(const Node& root, const Exprs& columns, Parts& parts) {
  const auto find_leaf = [&](const Reader& reader) {
    const auto found = parts.find(reader.node);
    if (found == parts.end()) return Leaf();
    const Part& part = found->second;
    Leaf leaf{{}, &part.op->reads(reader.port)};
    for (size_t i = 0; i < part.op->partitions(); ++i) {
      leaf.partitions.push_back(part.meters.empty() ? &part.op->input(reader.port + i)
                                                    : part.meters[reader.port].get());
    }
    return leaf;
  };
  return std::make_unique<Region>(root, columns, readers_, find_leaf, runtime_.report);
}

std::unique_ptr<Region> Network::make_source_region() {
  const Node& source = *runtime_.graph.source;
  // Packets bring their times as a second column.
  return make_region(source, {source.outputs[0], runtime_.graph.packet_time}, parts_);
}

std::vector<std::vector<size_t>> Network::independent_leaves(const Region& region) const {
  // What is evicted or dropped, and what a preview shows, depend on how far the other operators have come.
  const Overflow policy = runtime_.options.overflow;
  const bool is_one_group = policy == Overflow::Evict || policy == Overflow::Drop || runtime_.options.preview;
  std::unordered_map<const Node*, const Node*> joined_to;
  const auto group_of = [&](const Node* node) {
    while (joined_to[node] != node) node = joined_to[node] = joined_to[joined_to[node]];
    return node;
  };
  // Each node of the source's region has a copy for each thread, and so joins nothing.
  for (const auto& node : runtime_.graph.nodes) {
    const bool is_copied =
        node->is<SourceSpec>() || (node->is<FilterSpec, ComputeSpec>() && !joined_to.contains(node->input().node));
    if (is_copied) continue;
    joined_to[node.get()] = node.get();
    for (const Port& port : node->inputs) {
      if (joined_to.contains(port.node)) joined_to[group_of(port.node)] = group_of(node.get());
    }
  }
  std::vector<std::vector<size_t>> groups;
  std::unordered_map<const Node*, size_t> places;
  for (size_t leaf = 0; leaf < region.leaf_count(); ++leaf) {
    const Node* node = region.reader_of(leaf).node;
    // A partition emits nothing before the end, which one thread brings to all.
    const bool is_partition = parts_.at(node).op->partitions() > 1;
    const size_t place = is_partition
                             ? groups.size()
                             : places.try_emplace(is_one_group ? nullptr : group_of(node), groups.size()).first->second;
    if (place == groups.size()) groups.emplace_back();
    groups[place].push_back(leaf);
  }
  return groups;
}

// The operators below `root` that lead, by single inputs, to a result that is printed. Readers come first.
std::vector<const Node*> Network::previewed_below(const Node& root) const {
  std::vector<const Node*> below;
  for (const Reader& reader : readers_.at(&root)) {
    const Node& node = *reader.node;
    const auto* result = node.as<ResultSpec>();
    const std::vector<const Node*> further =
        node.inputs.size() == 1 ? previewed_below(node) : std::vector<const Node*>();
    if (result ? !runtime_.graph.outline.results[result->index].path.empty() : further.empty()) continue;
    below.insert(below.end(), further.begin(), further.end());
    below.push_back(&node);
  }
  return below;
}

void Network::preview() {
  std::set<const Node*> covered;
  for (const auto& root : runtime_.graph.nodes) {
    if (!emits_at_end(*root) || covered.contains(root.get())) continue;
    Parts parts;
    for (const Node* node : previewed_below(*root)) {
      covered.insert(node);
      build(*node, parts, true);
      if (!node->is<ResultSpec>()) continue;
      Sink* sink = runtime_.sinks[node->as<ResultSpec>()->index];
      previewed_.insert(sink);
      sink->begin_preview();
    }
    if (parts.empty()) continue;
    Operator& op = *parts_.at(root.get()).op;
    const std::unique_ptr<Region> region = make_region(*root, op.emits(), parts);
    op.snapshot(*region);
    region->advance(Stamp::end());
  }
}

void Network::end_previews() {
  for (Sink* sink : runtime_.sinks) {
    if (previewed_.contains(sink)) sink->begin_preview();
  }
}

void Network::record_peaks() {
  if (!runtime_.options.profile) return;
  for (const auto& [node, part] : parts_) {
    NodeProfile& profile = (*runtime_.options.profile)[node];
    profile.peak_memory = part.op->peak_memory();
    profile.peak_entries = part.op->peak_entries();
  }
}

}  // namespace tq
