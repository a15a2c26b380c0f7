#include "executor/runtime/divided.h"

namespace tq {
namespace {

// A session's marks, and a tracker's, are each partition's own. Any other came in to all of them, or follows from
// those.
Merger::Tags tags_after(const Node& node, const Demand& demand) {
  Merger::Tags tags{.own_hold = node.is<SessionSpec>() ? node.outputs[kHold]
                                : node.is<TrackSpec>() ? node.hold
                                                       : nullptr};
  tags.common = demand.closes;
  tags.common.insert(demand.holds.begin(), demand.holds.end());
  if (tags.own_hold) tags.common.erase(tags.own_hold);
  if (node.is<SessionSpec>()) tags.common.erase(node.outputs[kWindowId]);
  return tags;
}

}  // namespace

Divided::Divided(const Division& division, size_t count, const Factory& factory, const LeafFinder& find_outside)
    : division_(division) {
  for (size_t i = 0; i < count; ++i) build(copies_.emplace_back(), {i, count}, factory, find_outside);
  for (size_t port = 0; port < division.nodes[0]->inputs.size(); ++port) inputs_.emplace_back(*this, port);
}

void Divided::build(Copy& copy, Partition partition, const Factory& factory, const LeafFinder& find_outside) {
  const Node& head = *division_.nodes[0];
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
        const Merger::Tags tags = tags_after(node, copy.operators.at(&node)->output().demand());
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
    Operator& op = *copy.operators.at(&head);
    Receiver* input = &op.input(port);
    if (division_.is_inner) input = &copy.handovers.emplace_back(*input, op.reads(port), is_staged_, factory.runtime());
    copy.inputs.push_back(head.is<TimeWindowSpec>() ? input : link(std::make_unique<Entrance>(*input, partition)));
  }
}

void Divided::drain(size_t index) {
  for (Handover& handover : copies_[index].handovers) handover.drain();
}

void Divided::merge() {
  for (Exit& exit : exits_) exit.merge();
}

Divided::Input::Input(Divided& owner, size_t port)
    : owner(owner), port(port), reads(owner.operator_of(*owner.division_.nodes[0]).reads(port)) {
  const Node& head = *owner.division_.nodes[0];
  const Exprs& keys = port ? head.inputs[port].keys : owner.division_.keys;
  if (owner.division_.is_inner) reads.keys.reset();
  reads.shares_by_keys = reads.keys && keys == head.input().keys;
  if (reads.shares_by_keys || keys.empty()) return;
  // The two inputs of a join must pack equal values alike.
  std::vector<KeyLayout::Key> layout;
  for (const Expr key : keys)
    layout.push_back({key->type, head.inputs.size() > 1 ? 64 : key->bits, true, reads.add(key)});
  (owner.division_.is_inner ? shares : reads.shares).emplace(layout);
}

void Divided::Input::push(const Batch& input) {
  Batch batch = input;
  if (shares) {
    shares->encode(batch.columns, batch.rows, hashed);
    batch.shares = hashed.hashes();
    batch.keys = nullptr;
  }
  for (const Copy& copy : owner.copies_) copy.inputs[port]->push(batch);
}

void Divided::Input::advance(Stamp stamp) {
  for (const Copy& copy : owner.copies_) copy.inputs[port]->advance(stamp);
  if (!owner.is_staged_) owner.merge();
}

}  // namespace tq
