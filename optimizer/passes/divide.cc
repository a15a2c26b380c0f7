// Finds the operators whose work can be divided among threads.
//
// A division starts at a keyed operator. It takes in those below it for as long as each substream's rows stay in one
// partition, and each row keeps a number of its own by which the outputs can be merged. Where the key changes, another
// division starts.
#include "optimizer/passes.h"
#include "plan/resolve.h"

namespace tq {
namespace {

using Gives = TrackerKind::Gives;

constexpr size_t kManyAggregates = 8;

// Windows that go by the source's clock alone, so that every partition can keep a copy of them.
bool is_plain_window(const Node& node) {
  const auto* spec = node.as<TimeWindowSpec>();
  return spec && !node.input().window && node.input().keys.empty() && !spec->fill && !spec->is_pane &&
         spec->wait != kForever;
}

bool is_plain_aggregate(const Node& node) {
  const auto* spec = node.as<AggregateSpec>();
  return spec && !spec->emits_empty && !spec->window_runs && !spec->merges_states;
}

bool is_keyed_join(const Node& node) {
  const auto* join = node.as<JoinSpec>();
  return join && is_timed(node) && join->shift != kForever && !join->by_prefix && !node.input().keys.empty() &&
         std::ranges::none_of(node.inputs, &Port::window);
}

class Divider {
 public:
  explicit Divider(Graph& graph) : graph_(graph), readers_(readers_of(graph)), demands_(demand_of(graph)) {
    for (const auto& node : graph.nodes) {
      for (size_t i = 0; node->is<ComputeSpec>() && i < node->outputs.size(); ++i)
        definitions_[node->outputs[i]] = definition_of(node->input().args[i]);
    }
  }

  void divide() {
    std::unordered_set<const Node*> taken;
    for (const auto& head : graph_.nodes) {
      if (head->inputs.empty() || taken.contains(head.get())) continue;
      for (const Node* node : tail_of(*head, readers_)) taken.insert(node);
      std::optional<Division> best;
      for (const Exprs& keys : schemes_for(*head)) {
        std::optional<Division> found = grow(*head, keys);
        if (found && (!best || found->nodes.size() > best->nodes.size())) best = std::move(found);
      }
      if (!best) continue;
      taken.insert(best->members.begin(), best->members.end());
      graph_.divisions.push_back(std::move(*best));
    }
  }

 private:
  // What is known of the rows at a place in a division.
  struct Stream {
    bool is_numbered = true;  // no two rows have the same cause
    bool is_dense = true;     // there may be about as many as the source has
    ExprSet same_hosts;       // if the division is by hosts: the packets that are between those
    ExprSet own_columns;      // made within the division
  };

  Expr definition_of(Expr value) const { return definitions_.contains(value) ? definitions_.at(value) : value; }

  // Those that its region leads to.
  std::vector<const Node*> operators_below(const Node& node) const {
    std::vector<const Node*> found;
    for (const Reader& reader : readers_.at(&node)) {
      const std::vector<const Node*> more = reader.node->is<FilterSpec, ComputeSpec>()
                                                ? operators_below(*reader.node)
                                                : std::vector<const Node*>{reader.node};
      found.insert(found.end(), more.begin(), more.end());
    }
    return found;
  }

  bool is_inner(const Node& head) const {
    return std::ranges::any_of(head.inputs, [this](const Port& port) { return &producer_of(port) != graph_.source; });
  }

  // Whether it comes from the source, through operators that mostly give a row for each that they get.
  bool is_dense(const Node& node) const {
    if (node.inputs.size() != 1) return &node == graph_.source;
    const auto* track = node.as<TrackSpec>();
    return traits_of(node).passes_records && !(track && track->kind->saves_rows) && is_dense(*node.input().node);
  }

  // A table's rows have all been sent before any thread starts.
  bool follows_source(const Node& node) const {
    return node.inputs.empty() ? &node == graph_.source : follows_source(*node.input().node);
  }

  // The keys by which it might be divided. None at all means by window.
  std::vector<Exprs> schemes_for(const Node& head) {
    if (!std::ranges::all_of(head.inputs, [this](const Port& port) { return follows_source(*port.node); })) return {};
    if (is_keyed_join(head)) return {head.input().keys};
    if (head.inputs.size() != 1) return {};
    // Every partition would need a copy of all the rows of an inner window.
    if (head.is<TimeWindowSpec>())
      return is_plain_window(head) && !is_inner(head) ? schemes_under(head) : std::vector<Exprs>();
    std::vector<Exprs> schemes;
    const auto* track = head.as<TrackSpec>();
    if (!head.input().keys.empty() && !(track && track->kind->passes_key_zero)) schemes.push_back(head.input().keys);
    if (track) schemes.push_back({resolve_call(graph_.exprs, "_hosts", {head.input().args[0]})});
    return schemes;
  }

  std::vector<Exprs> schemes_under(const Node& window) const {
    const std::vector<const Node*> below = operators_below(window);
    const TimeWindowSpec& spec = *window.as<TimeWindowSpec>();
    if (below.empty()) return {};
    if (spec.step != spec.size) return std::vector<Exprs>(spec.step < spec.size ? 1 : 0);
    // The source's region computes the keys, so they must not need the window, or be able to overflow twice.
    const auto comes_before = [&](Expr key) {
      const Expr read = is_packet_call(key) && key->args.size() == 1 ? key->args[0] : key;
      return read->kind == ExprKind::Column && demands_.at(&window).columns.contains(read) &&
             std::ranges::count(window.outputs, read) == 0;
    };
    Exprs keys;
    std::ranges::copy_if(below[0]->input().keys, std::back_inserter(keys), comes_before);
    return std::vector<Exprs>(keys.empty() ? 0 : 1, keys);
  }

  std::optional<Division> grow(const Node& head, const Exprs& keys) {
    division_ = {.keys = keys, .is_inner = is_inner(head), .is_dense = is_dense(*head.input().node)};
    outweighs_merging_ = has_dense_exit_ = has_bad_exit_ = false;
    starts_at_window_ = head.is<TimeWindowSpec>();
    window_ = starts_at_window_ ? head.outputs[kWindowId] : head.input().window;
    Stream stream;
    if (keys.size() == 1 && keys[0]->is_call("_hosts")) stream.same_hosts.insert(definition_of(keys[0]->args[0]));
    if (!starts_at_window_ && !head.is<JoinSpec>() && !is_local(head, stream)) return {};
    take(head, stream);
    // Rows that leave must be copied and merged, which costs as much as most operators do.
    if (has_bad_exit_ || (has_dense_exit_ && !outweighs_merging_)) return {};
    // So does copying those that enter, and whole packets cost more.
    const auto is_packet = [](Expr column) { return column->type->kind == Kind::Packet; };
    const bool copies_packets = division_.is_dense && std::ranges::any_of(head.input().args, is_packet);
    if (division_.is_inner && copies_packets && !outweighs_merging_) return {};
    return division_;
  }

  bool has_keys(const Node& node, const Stream& stream) const {
    const Port& port = node.input();
    if (division_.keys.empty()) return node.is<AggregateSpec>() && port.keys.empty();
    const auto is_key_of_node = [&](Expr key) {
      return std::ranges::any_of(port.keys, [&](Expr own) { return definition_of(own) == definition_of(key); });
    };
    if (std::ranges::all_of(division_.keys, is_key_of_node)) return true;
    if (const auto* track = node.as<TrackSpec>())
      return track->kind->key_tells_hosts && stream.same_hosts.contains(definition_of(port.args[0]));
    // Packets with no flow are between any hosts, but `conns` never gets those.
    const auto is_flow = [&](Expr key) {
      const Expr value = definition_of(key);
      return value->is_call("_flow") && stream.same_hosts.contains(definition_of(value->args[0]));
    };
    return is_conns(node) && std::ranges::any_of(port.keys, is_flow);
  }

  bool is_local(const Node& node, const Stream& stream) const {
    const bool is_keyed_kind = node.is<TrackSpec, SessionSpec>() || is_plain_aggregate(node) ||
                               (node.is<RunningSpec>() && node.as<RunningSpec>()->stop_after < 0);
    return is_keyed_kind && stream.is_numbered && node.input().window == window_ && has_keys(node, stream);
  }

  void take(const Node& node, Stream stream) {
    division_.nodes.push_back(&node);
    std::vector<const Node*> chain = tail_of(node, readers_);
    chain.insert(chain.begin(), &node);
    for (const Node* each : chain) {
      division_.members.push_back(each);
      for (const Expr column : each->added_columns()) stream.own_columns.insert(column);
      if (each->is<SessionSpec, AggregateSpec, JoinSpec>()) stream.is_numbered = false;
      if (each->is<AggregateSpec>()) stream.is_dense = false;
      division_.is_costly |= each->is<TrackSpec, SessionSpec, JoinSpec>() ||
                             each->aggregates.size() >= kManyAggregates ||
                             std::ranges::any_of(each->aggregates, [](const AggregateCall& call) {
                               return call.overload.grows || call.overload.heap_bytes > 0;
                             });
    }
    outweighs_merging_ |= node.is<JoinSpec>();
    if (const auto* track = node.as<TrackSpec>()) {
      const TrackerKind& kind = *track->kind;
      outweighs_merging_ |= !kind.passes_key_zero;
      if (kind.gives == Gives::Records && kind.most_for_a_packet == 0) stream.is_numbered = stream.is_dense = false;
      // A record of another kind may hold a packet of other hosts, as a sample of sFlow does.
      if (kind.gives != Gives::Fields && kind.passes_key_zero &&
          stream.same_hosts.contains(definition_of(node.input().args[0])))
        stream.same_hosts.insert(node.outputs[0]);
    }
    follow(*chain.back(), stream);
  }

  void follow(const Node& node, const Stream& stream) {
    for (const Reader& reader : readers_.at(&node)) {
      const Node& next = *reader.node;
      if (next.is<FilterSpec, ComputeSpec>()) {
        Stream narrowed = stream;
        if (next.is<FilterSpec>() && reads_own_column(next.input().args[0], stream)) narrowed.is_dense = false;
        follow(next, narrowed);
      } else if (is_local(next, stream)) {
        take(next, stream);
      } else {
        // Dividing cannot pay if nearly every row leaves again from under a window, or with its packet.
        has_bad_exit_ |= stream.is_dense && (starts_at_window_ || takes_packets(reader));
        has_dense_exit_ |= stream.is_dense;
      }
    }
  }

  // A filter on what a tracker or a counter has found mostly passes few rows. One on the packet itself may pass all.
  bool reads_own_column(Expr condition, const Stream& stream) const {
    return std::ranges::any_of(columns_of(condition), [&](Expr column) {
      return definitions_.contains(column) ? reads_own_column(definitions_.at(column), stream)
                                           : column->type->kind != Kind::Packet && stream.own_columns.contains(column);
    });
  }

  bool takes_packets(const Reader& reader) const {
    const auto is_packet = [](Expr column) { return column->type->kind == Kind::Packet; };
    const Node& node = *reader.node;
    return std::ranges::any_of(node.inputs[reader.port].args, is_packet) ||
           (reader.port == 0 && std::ranges::any_of(demands_.at(&node).columns, is_packet));
  }

  Graph& graph_;
  const Readers readers_;
  const std::unordered_map<const Node*, Demand> demands_;
  ExprMap definitions_;  // of the outputs of `compute`

  // Of the division that is being grown.
  Division division_;
  Expr window_ = nullptr;  // whose marks every partition gets
  bool starts_at_window_ = false;
  bool outweighs_merging_ = false;
  bool has_dense_exit_ = false;
  bool has_bad_exit_ = false;
};

}  // namespace

void divide(Graph& graph) { Divider(graph).divide(); }

}  // namespace tq
