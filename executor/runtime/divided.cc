#include "executor/runtime/divided.h"

namespace tq {

Divided::Divided(const Division& division, size_t count, const Factory& factory, const LeafFinder& find_outside)
    : division_(division) {
  for (size_t i = 0; i < count; ++i) build(copies_.emplace_back(), {i, count}, factory, find_outside);
  for (size_t port = 0; port < division.nodes[0]->inputs.size(); ++port) inputs_.emplace_back(*this, port);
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
  for (size_t port = 0; port < head.inputs.size(); ++port) {
    Receiver& input = copy.operators.at(&head)->input(port);
    copy.inputs.push_back(common_window ? &input : link(std::make_unique<Entrance>(input, partition)));
  }
}

void Divided::merge() {
  for (Exit& exit : exits_) exit.merge();
}

Divided::Input::Input(Divided& owner, size_t port)
    : owner(owner), port(port), reads(owner.operator_of(*owner.division_.nodes[0]).reads(port)) {
  const Node& head = *owner.division_.nodes[0];
  const Exprs& keys = port ? head.inputs[port].keys : owner.division_.keys;
  reads.shares_by_keys = reads.keys && keys == head.input().keys;
  if (reads.shares_by_keys || keys.empty()) return;
  // The two inputs of a join must pack equal values alike.
  std::vector<KeyLayout::Key> layout;
  for (const Expr key : keys)
    layout.push_back({key->type, head.inputs.size() > 1 ? 64 : key->bits, true, reads.add(key)});
  reads.shares.emplace(layout);
}

void Divided::Input::push(const Batch& batch) {
  for (const Copy& copy : owner.copies_) copy.inputs[port]->push(batch);
}

void Divided::Input::advance(Stamp stamp) {
  for (const Copy& copy : owner.copies_) copy.inputs[port]->advance(stamp);
  owner.merge();
}

}  // namespace tq
