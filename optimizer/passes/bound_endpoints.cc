// Finds the addresses and ports of which a packet must have some to matter to any result, so that an index can skip the
// stretches that lack them.
//
// It works from the results back to the source. What an operator needs of its input is a list of choices: a packet
// matters only if it fits one. Whatever is not understood widens the list, so a mistake by omission only reads more.
#include <fmt/format.h>

#include <map>

#include "optimizer/passes.h"
#include "protocols/decode/wire.h"
#include "types/text.h"

namespace tq {
namespace {

// With more choices than this, nearly every stretch would seem to hold one.
constexpr size_t kMostChoices = 4096;
// A net or a range of ports is taken value by value, if it is no larger than this.
constexpr int kWidestRangeBits = 8;
constexpr size_t kMostSubjectsNamed = 4;

struct Choice {
  Endpoints ends;
  std::vector<Endpoints> inner;  // of the packets in its tunnels
  bool is_cut_tunnel = false;

  bool fits_all() const { return ends == Endpoints{} && inner.empty() && !is_cut_tunnel; }
};
using Choices = std::vector<Choice>;

Choices any_packet() { return {Choice{}}; }
// A choice that every packet fits always stands alone.
bool fits_all(const Choices& choices) { return choices.size() == 1 && choices[0].fits_all(); }

void add_choices(Choices& choices, const Choices& more) {
  if (fits_all(choices)) return;
  choices.insert(choices.end(), more.begin(), more.end());
  if (choices.size() > kMostChoices || fits_all(more)) choices = any_packet();
}

// Returns false if the two disagree.
template <class T>
bool fill_in(std::optional<T>& known, const std::optional<T>& more) {
  if (!known) known = more;
  return !more || known == more;
}

// The packets that fit both. `tested` comes from a condition, so it says nothing of tunnels.
Choices narrowed(const Choices& choices, const Choices& tested) {
  if (fits_all(tested)) return choices;
  if (fits_all(choices)) return tested;
  if (choices.size() * tested.size() > kMostChoices) return choices.size() < tested.size() ? choices : tested;
  Choices both;
  for (const Choice& first : choices) {
    for (const Choice& second : tested) {
      Choice choice = first;
      const auto agrees = [&](size_t side) {
        return fill_in(choice.ends.addresses[side], second.ends.addresses[side]) &&
               fill_in(choice.ends.ports[side], second.ends.ports[side]);
      };
      if (agrees(0) && agrees(1)) both.push_back(std::move(choice));
    }
  }
  return both;
}

// The side whose address `value` is, if it is one.
std::optional<size_t> side_of_address(Expr value, Expr packet) {
  if (value->kind != ExprKind::Call || value->args.size() != 1) return {};
  const Expr from = value->args[0];
  const auto is_field = [&](const char* header, const WireField& field) {
    return from->is_call(header) && from->args[0] == packet && value->name == field.name();
  };
  for (const size_t side : {0, 1}) {
    if ((from == packet && value->name == (side ? "_dst" : "_src")) ||
        is_field("_ipv4_header", {Encoding::Ipv4, 96 + 32 * side, 32}) ||
        is_field("_ipv6_header", {Encoding::Ipv6, 64 + 128 * side, 128})) {
      return side;
    }
  }
  return {};
}

std::optional<size_t> side_of_port(Expr value, Expr packet) {
  if (value->kind != ExprKind::Call || value->args != Exprs{packet} || value->type->kind != Kind::Int) return {};
  for (const size_t side : {0, 1}) {
    if (value->name == (side ? "_dport" : "_sport")) return side;
    for (const std::string header : {"_tcp_header.", "_udp_header.", "_sctp_header."}) {
      if (value->name == header + WireField{Encoding::Unsigned, 16 * side, 16}.name()) return side;
    }
  }
  return {};
}

Choices with_port(size_t side, int64_t low, int64_t high) {
  low = std::max<int64_t>(low, 0);
  high = std::min<int64_t>(high, UINT16_MAX);
  if (low <= high && high - low >= 1 << kWidestRangeBits) return any_packet();
  Choices choices;
  for (int64_t port = low; port <= high; ++port) choices.emplace_back().ends.ports[side] = static_cast<uint16_t>(port);
  return choices;
}

Choices with_address(size_t side, Net net) {
  if (net.bits < 128 - kWidestRangeBits) return any_packet();
  Choices choices;
  for (uint64_t host = 0; host < uint64_t{1} << (128 - net.bits); ++host)
    choices.emplace_back().ends.addresses[side] = Addr{net.base.hi, net.base.lo | host};
  return choices;
}

// The packets of which `subject` equals the constant in `cell`.
Choices with_value(Expr subject, Type type, const void* cell, Expr packet) {
  if (const auto side = side_of_address(subject, packet)) {
    if (type->kind == Kind::Addr) return with_address(*side, {load<Addr>(cell), 128});
    if (type->kind == Kind::Net) return with_address(*side, load<Net>(cell));
  }
  if (const auto side = side_of_port(subject, packet); side && type->kind == Kind::Int)
    return with_port(*side, load<int64_t>(cell), load<int64_t>(cell));
  if (subject->is_call("_flow") && subject->args[0] == packet && type->kind == Kind::Flow) {
    const auto flow = load<Flow>(cell);
    const Endpoints ends{{flow.low, flow.high}, {flow.low_port, flow.high_port}};
    return {Choice{ends}, Choice{ends.mirrored()}};
  }
  return any_packet();
}

Choices passing_comparison(Expr test, Expr packet) {
  const auto is_value = [](Expr arg) { return arg->is_constant() && !arg->is_null(); };
  Exprs args = test->args;
  if (test->name == "==" && is_value(args[0])) std::swap(args[0], args[1]);
  if (!std::all_of(args.begin() + 1, args.end(), is_value)) return any_packet();
  const Type type = args[1]->type;
  if (test->name == "_between") {
    const auto side = side_of_port(args[0], packet);
    if (!side || type->kind != Kind::Int || args[2]->type != type) return any_packet();
    return with_port(*side, args[1]->constant.as<int64_t>(), args[2]->constant.as<int64_t>());
  }
  if (test->name != "==" && test->name != "in") return any_packet();
  if (!type->element) return with_value(args[0], type, args[1]->constant.cell(), packet);
  const auto list = args[1]->constant.as<List>();
  Choices choices;
  for (size_t i = 0; i < list.size && !fits_all(choices); ++i) {
    const void* cell = static_cast<const uint8_t*>(list.data) + i * type->element->width;
    add_choices(choices, with_value(args[0], type->element, cell, packet));
  }
  return choices;
}

class EndpointBounds {
 public:
  explicit EndpointBounds(const Graph& graph) : readers_(readers_of(graph)) {}

  // What the readers of `node` need of `packet`, which has come out of `depth` tunnels.
  Choices needed_after(const Node& node, Expr packet, int depth) {
    Choices choices;
    for (const Reader& reader : readers_.at(&node)) {
      if (!fits_all(choices)) add_choices(choices, needed_by(*reader.node, packet, depth));
    }
    return choices;
  }

  Choices passing(Expr condition, Expr packet) {
    if (is_comparison(condition)) return passing_comparison(condition, packet);
    if (const auto known = passing_.find({condition, packet}); known != passing_.end()) return known->second;
    Choices choices = any_packet();
    if (condition->kind == ExprKind::And) {
      for (const Expr term : condition->args) choices = narrowed(choices, passing(term, packet));
    } else if (condition->kind == ExprKind::Or) {
      choices.clear();
      for (const Expr term : condition->args) {
        if (!fits_all(choices)) add_choices(choices, passing(term, packet));
      }
    }
    return passing_[{condition, packet}] = choices;
  }

  const Node* obstacle = nullptr;  // the first operator that was found to need every packet

 private:
  Choices needed_by(const Node& node, Expr packet, int depth) {
    const Port& input = node.input();
    if (node.is<FilterSpec>()) {
      const Node* earlier = obstacle;
      Choices choices = narrowed(needed_after(node, packet, depth), passing(input.args[0], packet));
      if (!fits_all(choices)) obstacle = earlier;
      return choices;
    }
    if (node.is<ComputeSpec>()) return needed_after(node, packet, depth);
    Choices choices = any_packet();
    const auto* rewrite = node.as<RewriteSpec>();
    const auto* track = node.as<TrackSpec>();
    // A tunnel that the query declares gives `decap` more arguments, and the index knows nothing of it.
    if (rewrite && rewrite->kind->name == "decap" && input.args == Exprs{packet} && depth < kDeepestIndexedTunnel) {
      choices = before_decap(needed_after(node, node.outputs[0], depth + 1));
    } else if (track && track->kind->gives == TrackerKind::Gives::Fields && track->kind->key_tells_hosts &&
               input.args[0] == packet) {
      choices = before_tracker(needed_after(node, packet, depth), track->kind->key == "_flow");
    }
    if (!obstacle && fits_all(choices)) obstacle = &node;
    return choices;
  }

  static Choices before_decap(Choices choices) {
    if (fits_all(choices)) return choices;
    for (Choice& choice : choices) choice.inner.push_back(std::exchange(choice.ends, {}));
    // The report must still count them, as one may hide what is sought.
    choices.push_back({.is_cut_tunnel = true});
    return choices;
  }

  // A packet's fields depend on all the packets of its key, which go both ways between the same two hosts.
  static Choices before_tracker(const Choices& choices, bool keeps_ports) {
    Choices wider;
    for (const Choice& choice : choices) {
      Endpoints ends = choice.ends;
      if (!keeps_ports) ends.ports[0] = ends.ports[1] = std::nullopt;
      for (const Endpoints& each : {ends, ends.mirrored()}) {
        if (!std::ranges::count(wider, each, &Choice::ends)) add_choices(wider, {Choice{each}});
      }
    }
    return wider;
  }

  const Readers readers_;
  std::map<std::pair<Expr, Expr>, Choices> passing_;
};

std::string subjects_of(const Choices& choices) {
  std::set<Addr> addresses;
  std::set<uint16_t> ports;
  for (Choice choice : choices) {
    choice.inner.push_back(choice.ends);
    for (const Endpoints& ends : choice.inner) {
      for (const size_t side : {0, 1}) {
        if (const auto& address = ends.addresses[side]) addresses.insert(*address);
        if (const auto& port = ends.ports[side]) ports.insert(*port);
      }
    }
  }
  std::vector<std::string> names;
  if (addresses.size() > kMostSubjectsNamed)
    names.push_back(fmt::format("{} addresses", std::exchange(addresses, {}).size()));
  for (const Addr& address : addresses) names.push_back(to_text(Value::of(type_of(Kind::Addr), address)));
  if (ports.size() > kMostSubjectsNamed) names.push_back(fmt::format("{} ports", std::exchange(ports, {}).size()));
  for (const uint16_t port : ports) names.push_back(fmt::format("port {}", port));
  return fmt::format("{}", fmt::join(names, ", "));
}

EndpointSearch search_for(const Choices& choices, const Graph& graph) {
  EndpointSearch search{.subjects = subjects_of(choices)};
  std::set<std::vector<uint64_t>> distinct;
  for (const Choice& choice : choices) {
    std::vector<uint64_t> keys;
    append_endpoint_keys(choice.ends, keys);
    for (const Endpoints& inner : choice.inner) append_endpoint_keys(inner, keys);
    if (choice.is_cut_tunnel) keys.push_back(cut_tunnel_key());
    std::ranges::sort(keys);
    distinct.insert(std::move(keys));
  }
  search.choices.assign(distinct.begin(), distinct.end());
  for (const auto& node : graph.nodes) {
    const NodeTraits traits = traits_of(*node);
    if (traits.is_timed) search.lateness = graph.lateness;
    // The warning of late packets gives a number, and trackers make their own ids from numbers.
    search.needs_numbers |= traits.is_timed || traits.reads_clock;
    for (size_t port = 0; port < node->inputs.size(); ++port) {
      node->for_each_read(port, [&](Expr read) {
        visit_parts(read, [&](Expr part) { return !(search.needs_numbers |= part->is_call("_frame_number")); });
      });
    }
  }
  return search;
}

// Whether some filter of the graph, wherever it stands, asks for particular addresses or ports.
bool tests_endpoints(const Graph& graph, EndpointBounds& bounds) {
  return std::ranges::any_of(graph.nodes, [&](const auto& node) {
    if (!node->template is<FilterSpec>()) return false;
    const Expr condition = condition_of(*node);
    return std::ranges::any_of(columns_of(condition), [&](Expr column) {
      return column->type->kind == Kind::Packet && !fits_all(bounds.passing(condition, column));
    });
  });
}

}  // namespace

void bound_endpoints(Graph& graph) {
  Input& input = graph.outline.input;
  if (input.records || !input.rows.empty()) return;
  EndpointBounds bounds(graph);
  if (!tests_endpoints(graph, bounds)) return;
  const Choices choices = bounds.needed_after(*graph.source, graph.source->outputs[0], 0);
  if (!fits_all(choices) && !choices.empty()) input.search = search_for(choices, graph);
  if (fits_all(choices) && bounds.obstacle) input.search_obstacle = bounds.obstacle->label;
}

}  // namespace tq
