// Finds the operators below the source whose work can be divided among threads.
//
// A division starts at an operator that reads the source's region. It takes in those below it for as long as each
// substream's rows stay in one partition, and each row keeps a number of its own by which the outputs can be merged.
#include "optimizer/passes.h"
#include "plan/resolve.h"

namespace tq {
namespace {

using Gives = TrackerKind::Gives;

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

class Divider {
 public:
  explicit Divider(Graph& graph) : graph_(graph), readers_(readers_of(graph)), demands_(demand_of(graph)) {
    for (const auto& node : graph.nodes) {
      for (size_t i = 0; node->is<ComputeSpec>() && i < node->outputs.size(); ++i)
        definitions_[node->outputs[i]] = definition_of(node->input().args[i]);
    }
  }

  void divide() {
    std::unordered_set<const Node*> tried;
    for (const Node* head : operators_below(*graph_.source)) {
      if (!tried.insert(head).second) continue;
      std::optional<Division> best;
      for (const Exprs& keys : schemes_for(*head)) {
        std::optional<Division> found = grow(*head, keys);
        if (found && (!best || found->nodes.size() > best->nodes.size())) best = std::move(found);
      }
      if (best) graph_.divisions.push_back(std::move(*best));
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

  // Its rows have the stamps of different packets, which is all that their merge needs.
  bool is_keyed_join_of_packets(const Node& node) const {
    const auto reads_source = [this](const Port& port) {
      const Node* above = port.node;
      while (above->is<FilterSpec, ComputeSpec>()) above = above->input().node;
      return above == graph_.source && !port.window;
    };
    const auto* join = node.as<JoinSpec>();
    return join && is_timed(node) && join->shift != kForever && !join->by_prefix && !node.input().keys.empty() &&
           std::ranges::all_of(node.inputs, reads_source);
  }

  // The keys by which it might be divided. None at all means by window.
  std::vector<Exprs> schemes_for(const Node& head) {
    if (is_keyed_join_of_packets(head)) return {head.input().keys};
    if (head.inputs.size() != 1) return {};
    if (is_plain_window(head)) return schemes_under(head);
    std::vector<Exprs> schemes;
    const auto* track = head.as<TrackSpec>();
    if (!head.input().keys.empty() && !(track && track->kind->passes_key_zero)) schemes.push_back(head.input().keys);
    if (track && definition_of(head.input().args[0]) == graph_.source->outputs[0])
      schemes.push_back({resolve_call(graph_.exprs, "_hosts", {graph_.source->outputs[0]})});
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
    division_ = {.keys = keys};
    outweighs_merging_ = has_dense_exit_ = has_bad_exit_ = false;
    window_ = is_plain_window(head) ? &head : nullptr;
    Stream stream;
    if (keys.size() == 1 && keys[0]->is_call("_hosts")) stream.same_hosts.insert(keys[0]->args[0]);
    if (!window_ && !head.is<JoinSpec>() && !is_local(head, stream)) return {};
    take(head, stream);
    // Rows that leave must be copied and merged, which costs as much as most operators do.
    if (has_bad_exit_ || (has_dense_exit_ && !outweighs_merging_)) return {};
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
    return node.is<SessionSpec>() && node.as<SessionSpec>()->connections && std::ranges::any_of(port.keys, is_flow);
  }

  bool is_local(const Node& node, const Stream& stream) const {
    const bool is_keyed_kind = node.is<TrackSpec, SessionSpec>() || is_plain_aggregate(node) ||
                               (node.is<RunningSpec>() && node.as<RunningSpec>()->stop_after < 0);
    const Expr window = node.input().window;
    const bool has_known_window = window_ ? window == window_->outputs[kWindowId] : !window;
    return is_keyed_kind && stream.is_numbered && has_known_window && has_keys(node, stream);
  }

  void take(const Node& node, Stream stream) {
    division_.nodes.push_back(&node);
    std::vector<const Node*> chain = tail_of(node, readers_);
    chain.insert(chain.begin(), &node);
    for (const Node* each : chain) {
      for (const Expr column : each->added_columns()) stream.own_columns.insert(column);
      if (each->is<SessionSpec, AggregateSpec, JoinSpec>()) stream.is_numbered = false;
      if (each->is<AggregateSpec>()) stream.is_dense = false;
      division_.is_costly |= each->is<TrackSpec, SessionSpec, JoinSpec>() ||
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
        has_bad_exit_ |= stream.is_dense && (window_ || takes_packets(reader));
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
  const Node* window_ = nullptr;
  bool outweighs_merging_ = false;
  bool has_dense_exit_ = false;
  bool has_bad_exit_ = false;
};

}  // namespace

void divide(Graph& graph) { Divider(graph).divide(); }

}  // namespace tq
