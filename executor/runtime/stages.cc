#include "executor/runtime/stages.h"

namespace tq {
namespace {

using Stays = StagePlan::Stays;

// The nodes that keep much state, or lead to one that does before any has made the rows fewer.
std::set<const Node*> heavy_nodes(const Graph& graph) {
  std::set<const Node*> heavy;
  for (size_t i = graph.nodes.size(); i-- > 0;) {
    const Node& node = *graph.nodes[i];
    if (!can_grow(node) && (!heavy.contains(&node) || !traits_of(node).passes_records)) {
      heavy.erase(&node);
      continue;
    }
    heavy.insert(&node);
    for (const Port& port : node.inputs) heavy.insert(port.node);
  }
  return heavy;
}

// The partitions' stages come first, and the merge's last. Those of an inner division await its `producers`.
void add_partitions(Divided& divided, size_t threads, Stages& stages, const std::set<size_t>& producers = {}) {
  // Windows take turns at being the busy ones, and so do their partitions.
  const bool is_even = !divided.division().keys.empty() && divided.count() % threads == 0;
  // The stage that feeds an inner division keeps one thread busy.
  const Stays stays = is_even && !divided.division().is_inner ? Stays::Pinned : Stays::WithThread;
  StagePlan merge{.stays = Stays::WithThread, .thread = stages.work.size()};
  for (size_t i = 0; i < divided.count(); ++i) {
    merge.awaits.push_back(stages.work.size());
    stages.work.push_back({.drains = divided.division().is_inner ? &divided : nullptr, .partition = i});
    stages.plans.push_back({.stays = stays, .thread = i, .awaits = {producers.begin(), producers.end()}});
  }
  stages.work.push_back({.merges = &divided});
  stages.plans.push_back(merge);
}

// `places` has the first stage of each operator that reads the source's region.
void add_inner_divisions(const Graph& graph, const Network& network,
                         const std::unordered_map<const Node*, size_t>& places, Stages& stages) {
  std::unordered_map<const Node*, std::set<size_t>> senders;  // the stages from which each node's rows can be sent
  for (const auto& node : graph.nodes) {
    const auto [own, is_new] = senders.try_emplace(node.get());
    if (!is_new) continue;
    std::set<size_t>& stages_of_node = own->second;
    const auto place = places.find(node.get());
    if (place != places.end()) stages_of_node.insert(place->second);
    for (const Port& port : node->inputs)
      stages_of_node.insert(senders.at(port.node).begin(), senders.at(port.node).end());
    Divided* divided = network.divided_at(*node);
    if (!divided) continue;
    const bool is_inner = divided->division().is_inner;
    const size_t merge = (is_inner ? stages.work.size() : place->second) + divided->count();
    if (is_inner) add_partitions(*divided, network.threads(), stages, stages_of_node);
    for (const Node* member : divided->division().members) senders[member] = {merge};
  }
}

}  // namespace

Stages plan_stages(const Runtime& runtime, const Network& network, const Region& region) {
  // What is evicted, dropped or too much, and what a preview shows, depend on how far the other operators have come.
  const bool is_one_stage = !runtime.may_spill() || runtime.options.preview;
  const std::set<const Node*> heavy = heavy_nodes(runtime.graph);
  Stages stages;
  std::unordered_map<const Node*, size_t> places;
  std::set<size_t> packet_readers;
  for (size_t leaf = 0; leaf < region.leaf_count(); ++leaf) {
    const Node& node = *region.reader_of(leaf).node;
    const bool reads_packets = std::ranges::count(region.leaf(leaf).reads->columns, Kind::Packet,
                                                  [](Expr column) { return column->type->kind; }) > 0;
    if (Divided* divided = network.divided_at(node); divided && !divided->division().is_inner) {
      const auto [first, is_new] = places.try_emplace(&node, stages.work.size());
      if (is_new) add_partitions(*divided, network.threads(), stages);
      for (size_t i = 0; i < divided->count(); ++i)
        stages.work[first->second + i].feeds.push_back({leaf, &divided->partition(i, region.reader_of(leaf).port)});
      stages.share_packets |= reads_packets;
      continue;
    }
    const auto [place, is_new] = places.try_emplace(is_one_stage ? nullptr : &node, stages.work.size());
    if (is_new) {
      stages.work.emplace_back();
      stages.plans.push_back({.thread = places.size()});
    }
    stages.work[place->second].feeds.push_back({leaf, region.leaf(leaf).receiver});
    if (heavy.contains(&node)) stages.plans[place->second].stays = Stays::WithThread;
    if (reads_packets) packet_readers.insert(place->second);
  }
  stages.share_packets |= packet_readers.size() > 1;
  add_inner_divisions(runtime.graph, network, places, stages);
  stages.work.resize(std::max<size_t>(1, stages.work.size()));
  stages.plans.resize(stages.work.size());
  return stages;
}

}  // namespace tq
