// Gives the fields that depend on other packets their operators.
//
// Such a field is computed where its packets start: at the source, or after a `decap` or `defrag`. Its column then
// passes through whatever lies between, so that no filter can change it.
#include <map>

#include "lang/bind/trackers.h"
#include "plan/resolve.h"

namespace tq {
namespace {

bool is_running_call(Expr expr) { return expr->is_call("_so_far"); }

class FieldTrackers {
 public:
  explicit FieldTrackers(Graph& graph) : graph_(graph), pool_(graph.exprs) {
    for (const auto& node : graph.nodes) {
      for (const Expr output : node->outputs) {
        if (output->type->kind == Kind::Packet) makers_[output] = node.get();
      }
    }
  }

  void add() {
    for (size_t i = 0, count = graph_.nodes.size(); i < count; ++i) {
      Node& node = *graph_.nodes[i];
      for (size_t port = 0; port < node.inputs.size(); ++port) {
        node.for_each_read(port, [&](Expr& read) { read = lower_at(node, port, read); });
      }
    }
    for (const auto& [port, origin] : needy_) port->node = chain_ends_.at(origin);
    graph_.tidy();
  }

 private:
  // Lowers what `node` reads of one input, and notes that its path must lead through the trackers that it needs.
  Expr lower_at(Node& node, size_t port, Expr expr) {
    const Expr lowered = lower(expr);
    for (const Expr column : lowered == expr ? ExprSet() : columns_of(lowered)) {
      const auto origin = origins_.find(column);
      if (origin == origins_.end()) continue;
      Port* path = &node.inputs[port];
      while (path->node != origin->second) path = &path->node->input();
      needy_[path] = origin->second;
    }
    return lowered;
  }

  Expr lower(Expr expr) {
    if (expr->args.empty()) return expr;
    if (const auto done = lowered_.find(expr); done != lowered_.end()) return done->second;
    const Expr result = is_tracked_call(expr) ? lower_call(expr) : pool_.with_args(expr, lower_all(expr->args));
    if (result != expr && result->spelling.empty() && !result->is_constant()) result->spelling = expr->spelling;
    return lowered_[expr] = result;
  }

  Exprs lower_all(const Exprs& values) {
    Exprs lowered;
    for (const Expr value : values) lowered.push_back(lower(value));
    return lowered;
  }

  Expr over(Expr call, Expr packet) {
    ExprMap moved = {{call->args[0], packet}};
    return pool_.substitute(call, moved);
  }

  Expr lower_call(Expr call) {
    const Expr packet = call->args[0];
    Node& maker = *makers_.at(packet);
    const size_t index = std::ranges::find(maker.outputs, packet) - maker.outputs.begin();
    const auto* track = maker.as<TrackSpec>();
    if (maker.is<UnionSpec>()) {
      for (size_t port = 0; port < maker.inputs.size(); ++port) {
        const Expr value = lower_at(maker, port, over(call, maker.inputs[port].args[index]));
        maker.inputs[port].args.push_back(value);
      }
      return maker.outputs.emplace_back(pool_.column(call->name, call->type));
    }
    if (call->is_call("_carries_messages")) return track && track->kind->parses_messages ? call : pool_.boolean(false);
    if (track && !track->kind->starts_anew) {
      const std::string name = index == 0 ? call->name : packet->name + "." + call->name;
      const auto& outputs = track->kind->outputs;
      const auto own = std::ranges::find(outputs, name, &TrackerKind::Output::name);
      if (own != outputs.end() && (!own->needs_all_packets || sees_all_packets(maker)))
        return maker.outputs[own - outputs.begin()];
      return index == 0 ? lower(over(call, maker.input().args[0])) : pool_.null(call->type);
    }
    if (is_running_call(call)) return add_running(maker, call);
    const TrackerKind* kind = find_tracker_of_field(call->name);
    return kind ? add_tracker(maker, *kind, call) : pool_.null(call->type);
  }

  bool sees_all_packets(const Node& node) const {
    const Port& port = node.input();
    return port.node == makers_.at(port.args[0]) && !port.node->is<UnionSpec>() && port.keys.size() == 1 &&
           (!port.node->is<TrackSpec>() || port.node->as<TrackSpec>()->kind->starts_anew);
  }

  Node* append(Node& origin, Node node) {
    Node*& end = chain_ends_.try_emplace(&origin, &origin).first->second;
    node.input().node = end;
    for (const Expr column : node.added_columns()) origins_[column] = &origin;
    return end = graph_.add(std::move(node));
  }

  // `_so_far(packet, "AGGREGATE", value)`
  Expr add_running(Node& origin, Expr call) {
    AggregateCall running{.name = std::string(call->args[1]->constant.as<Bytes>().text()),
                          .args = {lower(call->args[2])}};
    running.overload = resolve_aggregate(pool_, running.name, running.args).value();
    running.output = pool_.column(running.name, call->type);
    append(origin, {.spec = RunningSpec{},
                    .inputs = {{}},
                    .aggregates = {running},
                    .label = "a field that counts over all packets"});
    return running.output;
  }

  Expr add_tracker(Node& origin, const TrackerKind& kind, Expr call) {
    const Exprs args = lower_all(call->args);
    Node*& node = trackers_[{&kind, args}];
    if (!node) {
      Node tracker{.spec = TrackSpec{&kind}, .inputs = {{.args = args}}, .label = "the tracker of each " + kind.entry};
      tracker.input().keys = {kind.key.empty() ? args[1] : resolve_call(pool_, kind.key, {args[0]})};
      for (const TrackerKind::Output& output : kind.outputs) {
        tracker.outputs.push_back(pool_.column(output.name, output.type, output.bits));
      }
      node = append(origin, std::move(tracker));
    }
    return node
        ->outputs[std::ranges::find(kind.outputs, call->name, &TrackerKind::Output::name) - kind.outputs.begin()];
  }

  Graph& graph_;
  ExprPool& pool_;
  ExprMap lowered_;
  std::unordered_map<Expr, Node*> makers_;   // of each column of packets
  std::unordered_map<Expr, Node*> origins_;  // for each column that was added: the maker of its packets
  std::map<std::pair<const TrackerKind*, Exprs>, Node*> trackers_;
  std::map<Node*, Node*> chain_ends_;  // the last operator that was added after each maker
  std::map<Port*, Node*> needy_;
};

}  // namespace

bool is_tracked_call(Expr expr) {
  return expr->kind == ExprKind::Call && (!expr->overload->kernel || expr->is_call("_carries_messages"));
}

void add_field_trackers(Graph& graph) { FieldTrackers(graph).add(); }

}  // namespace tq
