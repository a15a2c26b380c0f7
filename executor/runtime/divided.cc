#include "executor/runtime/divided.h"

namespace tq {

Divided::Divided(const Division& division, size_t count, const Factory& factory, const LeafFinder& find_outside)
    : division_(division) {
  for (size_t i = 0; i < count; ++i) build(copies_.emplace_back(), {i, count}, factory, find_outside);
  plan_shares();
}

void Divided::build(Copy& copy, Partition partition, const Factory& factory, const LeafFinder& find_outside) {
  const Node& head = *division_.nodes[0];
  const Expr common_window = head.is<TimeWindowSpec>() ? head.outputs[kWindowId] : nullptr;
  const auto link = [&copy](std::unique_ptr<Receiver> receiver) {
    return copy.links.emplace_back(std::move(receiver)).get();
  };
  for (size_t i = division_.nodes.size(); i-- > 0;) {
    const Node& node = *division_.nodes[i];
    const auto find_leaf = [&](const Reader& reader) {
      if (const auto inside = copy.operators.find(reader.node); inside != copy.operators.end())
        return Leaf{&inside->second->input(0), &inside->second->reads(0)};
      Exit*& exit = exits_by_reader_[{reader.node, reader.port}];
      if (!exit) {
        const Leaf outside = find_outside(reader);
        const Merger::Tags tags{.own_hold = node.is<SessionSpec>() ? node.outputs[kHold] : node.hold,
                                .common_window = common_window};
        exit = &exits_.emplace_back(*outside.receiver, *outside.reads, partition.count, tags, factory.runtime());
      }
      return Leaf{&exit->input(partition.index), &exit->reads()};
    };
    Operator& op = *(copy.operators[&node] = factory.make_copy(node, partition));
    Receiver* next = link(factory.make_region(factory.last_of(node), op.emits(), find_leaf, Region::Sequences::Kept));
    if (const auto* track = node.as<TrackSpec>(); track && track->kind->most_for_a_packet)
      next = link(std::make_unique<Renumberer>(*next));
    // Each copy of the window sees every row, so that all give it the same ids and close it at the same moments.
    if (node.is<TimeWindowSpec>()) next = link(std::make_unique<Entrance>(*next, partition));
    op.output().connect(next);
  }
  copy.input = &copy.operators.at(&head)->input(0);
  if (!common_window) copy.input = link(std::make_unique<Entrance>(*copy.input, partition));
}

void Divided::plan_shares() {
  const Node& head = *division_.nodes[0];
  reads_ = operator_of(head).reads(0);
  reads_.shares_by_keys = reads_.keys && division_.keys == head.input().keys;
  if (reads_.shares_by_keys || division_.keys.empty()) return;
  std::vector<KeyLayout::Key> keys;
  for (const Expr key : division_.keys) keys.push_back({key->type, key->bits, true, reads_.add(key)});
  reads_.shares.emplace(keys);
}

void Divided::merge() {
  for (Exit& exit : exits_) exit.merge();
}

void Divided::push(const Batch& batch) {
  for (const Copy& copy : copies_) copy.input->push(batch);
}

void Divided::advance(Stamp stamp) {
  for (const Copy& copy : copies_) copy.input->advance(stamp);
  merge();
}

}  // namespace tq
