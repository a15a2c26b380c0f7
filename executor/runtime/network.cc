#include "executor/runtime/network.h"

#include <fmt/core.h>

#include <chrono>

#include "base/error.h"

namespace tq {
namespace {

// Counts the rows that reach an operator, and the time that it takes, less that of the operators after it.
class Meter final : public Receiver {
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
    const double outer = std::exchange(nested_, 0);
    const auto start = std::chrono::steady_clock::now();
    work();
    const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    profile_.seconds += seconds - nested_;
    nested_ = outer + seconds;
  }

  // One for both kinds of call, since an advance can cause a push.
  inline static thread_local double nested_ = 0;
  Receiver& next_;
  NodeProfile& profile_;
};

// Lets one thread at a time into an operator whose inputs come from different stages, and so into all below it.
class Guard final : public Receiver {
 public:
  Guard(Receiver& next, std::shared_ptr<std::mutex> mutex) : next_(next), mutex_(std::move(mutex)) {}

  void push(const Batch& batch) override {
    const std::lock_guard lock(*mutex_);
    next_.push(batch);
  }
  void advance(Stamp stamp) override {
    const std::lock_guard lock(*mutex_);
    next_.advance(stamp);
  }

 private:
  Receiver& next_;
  std::shared_ptr<std::mutex> mutex_;
};

}  // namespace

Network::Network(Runtime& runtime) : runtime_(runtime), factory_(runtime) {
  const auto& nodes = runtime.graph.nodes;
  if (!takes_turns_) lanes_per_thread_ = std::min(lanes_per_thread_, threads_ > 1 ? ExecuteOptions::kUsualLanes : 1);
  size_t growing = 0;
  size_t queues = 0;
  for (const auto& node : nodes) {
    growing += can_grow(*node) ? copies_of(*node) * node->inputs.size() : 0;
    growing += node->is<TimeWindowSpec>() && node->input().window;
    queues += node->inputs.size() > 1 ? node->inputs.size() : 0;
    queues += copies_of(*node) > 1 ? copies_of(*node) * factory_.readers().at(node.get()).size() : 0;
  }
  std::unordered_map<const Node*, const Division*> by_head;
  for (const Division& division : runtime.graph.divisions) {
    const Node& head = *division.nodes[0];
    by_head[&head] = &division;
    queues += division.is_inner && copies_of(head) > 1 ? copies_of(head) * head.inputs.size() : 0;
  }
  runtime.memory.plan(growing, queues);
  for (size_t i = nodes.size(); i-- > 0;) {
    const Node& node = *nodes[i];
    if (!copies_.contains(&node)) {
      build(node, parts_, false);
    } else if (by_head.contains(&node)) {
      divided_[&node] = std::make_unique<Divided>(*by_head.at(&node), copies_of(node), factory_, leaf_finder(parts_));
    }
  }
  charge_fixed_need();
  for (const auto& node : nodes) {
    const auto* table = node->as<TableSpec>();
    if (table) send_table(*table->table, *factory_.make_region(*node, node->outputs, leaf_finder(parts_)));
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
  ExprSet computed;  // in a region, of which each slot has its own
  size_t key_words = 0;
  size_t printed = 0;
  const auto add = [&](const Node* node, const Operator& op) {
    const size_t emitted = batch_bytes(op.emits());
    const size_t buffers = node->is<AggregateSpec, OrderSpec>() ? std::min(emitted, kLargestBuiltBatch) : emitted;
    operators += node->is<ResultSpec>() ? 0 : copies_of(*node) * (kOperatorBytes + buffers);
    operators += node->is<JoinSpec>() ? kJoinBytes : 0;
    for (size_t port = 0; port < node->inputs.size(); ++port) {
      const Reads& reads = op.reads(port);
      printed += reads.printed_for ? 2 * batch_bytes(reads.columns) : 0;
      for (const Expr column : reads.columns) {
        if (column->kind == ExprKind::Column || !computed.insert(column).second) continue;
        std::ranges::copy_if(column->args, std::inserter(computed, computed.end()), &ExprNode::is_constant);
      }
      key_words += reads.keys ? reads.keys->words() + 1 : 0;
    }
  };
  for (const auto& [node, part] : parts_) add(node, *part.op);
  for (const auto& [head, divided] : divided_) {
    for (const Node* node : divided->division().nodes) add(node, divided->operator_of(*node));
  }
  const size_t region = batch_bytes(computed) + key_words * 8 * kBatchCapacity + printed;
  const auto need_now = [&] {
    return std::max(kAllowedFor, operators + (slots() > 1 ? 3 * slots() : 1) * region) - kAllowedFor;
  };
  while (lanes_per_thread_ > 1 && need_now() > runtime_.budget.limit() / 8) --lanes_per_thread_;
  while (threads_ > 1 && need_now() > runtime_.budget.limit() / 3) --threads_;
  const size_t need = need_now();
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

void Network::set_staged(bool is_staged) {
  for (const auto& [head, divided] : divided_) divided->set_staged(is_staged);
}

// Whether several threads run the region before it.
bool Network::prints_apart(const Node& result) const {
  const Node* above = &producer_of(result.input());
  return copies_.contains(above) || (above == runtime_.graph.source && threads_ > 1 && !runtime_.options.preview);
}

// Its readers must have been built.
void Network::build(const Node& node, Parts& parts, bool is_preview) {
  if (node.is<SourceSpec, TableSpec, FilterSpec, ComputeSpec>() || factory_.is_in_tail(node)) return;
  Part& part = parts[&node];
  part.op = node.is<ResultSpec>() ? make_result(node, runtime_, is_preview, prints_apart(node)) : factory_.make(node);
  part.region = factory_.make_region(factory_.last_of(node), part.op->emits(), leaf_finder(parts));
  part.op->output().connect(part.region.get());
  Profile* profile = is_preview ? nullptr : runtime_.options.profile;
  const auto mutex = node.inputs.size() > 1 && threads_ > 1 ? std::make_shared<std::mutex>() : nullptr;
  for (size_t port = 0; port < node.inputs.size(); ++port) {
    Receiver* input = &part.op->input(port);
    if (profile) input = part.links.emplace_back(std::make_unique<Meter>(*input, (*profile)[&node])).get();
    if (mutex) input = part.links.emplace_back(std::make_unique<Guard>(*input, mutex)).get();
    part.inputs.push_back(input);
  }
}

LeafFinder Network::leaf_finder(Parts& parts) {
  return [this, &parts](const Reader& reader) {
    if (Divided* divided = divided_at(*reader.node)) return divided->input(reader.port);
    const auto found = parts.find(reader.node);
    return found == parts.end() ? Leaf()
                                : Leaf{found->second.inputs[reader.port], &found->second.op->reads(reader.port)};
  };
}

std::unique_ptr<Region> Network::make_source_region() {
  const Node& source = *runtime_.graph.source;
  // Packets bring their times as a second column.
  return factory_.make_region(source, {source.outputs[0], runtime_.graph.packet_time}, leaf_finder(parts_));
}

// The operators below `root` that lead, by single inputs, to a result that has a sink. Readers come first.
std::vector<const Node*> Network::previewed_below(const Node& root) const {
  std::vector<const Node*> below;
  for (const Reader& reader : factory_.readers().at(&root)) {
    const Node& node = *reader.node;
    const auto* result = node.as<ResultSpec>();
    const std::vector<const Node*> further =
        node.inputs.size() == 1 ? previewed_below(node) : std::vector<const Node*>();
    if (result ? !runtime_.sinks[result->index] : further.empty()) continue;
    below.insert(below.end(), further.begin(), further.end());
    below.push_back(&node);
  }
  return below;
}

void Network::preview() {
  std::vector<Sink*> printed(runtime_.sinks.begin(), runtime_.sinks.end());
  for (size_t i = 0; i < printed.size(); ++i) {
    if (!runtime_.graph.outline.results[i].path.empty()) printed[i] = nullptr;
  }
  preview_to(printed);
}

void Network::preview_to(std::span<Sink* const> sinks) {
  const std::span<Sink* const> own_sinks = std::exchange(runtime_.sinks, sinks);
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
    const std::unique_ptr<Region> region = factory_.make_region(*root, op.emits(), leaf_finder(parts));
    op.snapshot(*region);
    region->advance(Stamp::end());
  }
  runtime_.sinks = own_sinks;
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
