#include "lang/bind/trackers.h"

#include "lang/bind/flow_records.h"
#include "lang/bind/stages.h"
#include "lang/declared/applications.h"
#include "lang/declared/fields.h"
#include "plan/analysis.h"
#include "plan/resolve.h"
#include "protocols/application/parser.h"

namespace tq {
namespace {

std::vector<std::string> bind_protocols(const TrackerKind& kind, const Stage& stage, const Env& env) {
  const bool takes_protocols = kind.parses_messages && kind.gives == TrackerKind::Gives::Records;
  if (!takes_protocols && !stage.items.empty())
    fail(stage.items[0].value->span, quoted(kind.name) + " takes no arguments");
  std::vector<std::string> known = {"file", "file_piece", "handshakes"};
  for (const ApplicationProtocol* protocol : application_protocols()) {
    if (protocol->make_parser && !protocol->name.empty()) known.emplace_back(protocol->name);
  }
  const auto add_declared = [&](const std::set<std::string>& only) {
    for (const auto& protocol : declared_applications(env, only)) {
      if (protocol->make_parser && !std::ranges::count(known, protocol->fields)) known.emplace_back(protocol->fields);
    }
  };
  std::set<std::string> names;
  for (const Item& item : stage.items) {
    const Term& term = *item.value;
    add_declared({term.head.text});
    if (term.form != Term::Form::Name || !item.name.text.empty() || !std::ranges::count(known, term.head.text)) {
      add_declared({});
      fail(term.span, quoted(kind.name) + " takes the names of protocols", "it can split " + quoted_list(known, "and"));
    }
    names.insert(term.head.text);
  }
  if (names.contains("file_piece")) names.insert("file");
  return {names.begin(), names.end()};
}

// Whether the window of this id can hold a record that another holds too.
bool repeats_records(const Node* node, Expr window) {
  while (node->outputs.empty() || node->outputs[kWindowId] != window) node = node->input().node;
  const auto* time = node->as<TimeWindowSpec>();
  return time && time->step < time->size;
}

// A tracker that gives at most a packet for each follows its keys from one window into the next.
Port port_for(const TrackerKind& kind, const Stream& stream) {
  const auto repeats = [&](const Scope& scope) { return scope.window && repeats_records(stream.node, scope.window); };
  if (kind.saves_rows || std::ranges::any_of(stream.scopes, repeats)) return stream.scoped_port();
  Port port{stream.node};
  for (const Scope& scope : stream.scopes) {
    if (scope.key && !std::ranges::count(port.keys, scope.key)) port.keys.push_back(scope.key);
  }
  return port;
}

}  // namespace

void append_tracker(TrackSpec spec, const Name& verb, Stream& stream, const Env& env, const Exprs& args) {
  const TrackerKind& kind = *spec.kind;
  ExprPool& pool = env.pool();
  const bool gives_files = std::ranges::count(spec.protocols, "file") > 0;
  Node node{.spec = std::move(spec), .inputs = {port_for(kind, stream)}};
  Port& port = node.input();
  const Expr key = resolve_call(pool, kind.key, {stream.packet});
  if (!std::ranges::count(port.keys, key)) port.keys.push_back(key);
  port.args = {stream.packet};
  port.args.insert(port.args.end(), args.begin(), args.end());
  if (gives_files || kind.name == "zeek_conns")
    port.args.push_back(resolve_call(pool, "_data_channel", {stream.packet}));
  for (const TrackerKind::Output& output : kind.outputs) {
    const Expr column = node.outputs.emplace_back(pool.column(output.name, output.type, output.bits));
    const bool is_named = column != node.outputs[0] && output.name.find("_message") == std::string::npos &&
                          output.name[0] != '_' && (gives_files || !output.name.starts_with("file"));
    if (is_named && output.type->kind == Kind::Packet) {
      stream.request = column;
    } else if (is_named) {
      assign_value(stream.unprinted, {output.name, column});
    }
  }
  if (kind.saves_rows) {
    port.holds = stream.timing.holds;
    stream.timing.holds.push_back(node.hold = pool.column("hold", type_of(Kind::Int)));
  }
  stream.packet = node.outputs[0];
  append_node(std::move(node), verb, stream, env);
}

void apply_tracker(const TrackerKind& kind, const Stage& stage, Stream& stream, const Env& env) {
  std::vector<std::string> protocols = bind_protocols(kind, stage, env);
  if (!stream.packet) {
    fail(stage.head.span, quoted(kind.name) + " needs packets, but these records are rows",
         "put it before `select` or `agg`");
  }
  check_can_keep_state(stage.head, stream);
  if (!kind.follows.empty()) append_tracker({find_tracker(kind.follows)}, stage.head, stream, env);
  if (reads_flow_export(kind)) keep_flow_export(stage.head, stream, env);
  TrackSpec spec{&kind, protocols};
  std::set<std::string> parsed(protocols.begin(), protocols.end());
  if (parsed.contains("file")) parsed.insert({"smb2", "smtp"});
  if (kind.parses_messages && kind.gives == TrackerKind::Gives::Records)
    spec.declared = declared_applications(env, parsed);
  append_tracker(std::move(spec), stage.head, stream, env);
  if (reads_flow_export(kind)) name_flow_columns(kind, stream, env);
}

void add_declared_probes(Graph& graph, std::span<const Env> programs) {
  std::optional<std::unordered_map<const Node*, Demand>> demands;
  for (const auto& node : graph.nodes) {
    auto* track = node->as<TrackSpec>();
    const auto names_service = [](Expr output) {
      return output->name == "_service" || output->name == "_inner_service";
    };
    if (!track || std::ranges::none_of(node->outputs, names_service)) continue;
    if (!demands) demands = demand_of(graph);
    const bool is_read = std::ranges::any_of(node->outputs, [&](Expr output) {
      return names_service(output) && demands->at(node.get()).columns.contains(output);
    });
    for (const Env& env : is_read ? programs : std::span<const Env>()) {
      for (const auto& protocol : declared_applications(env)) {
        if (!std::ranges::count(track->declared, protocol)) track->declared.push_back(protocol);
      }
    }
  }
}

Expr find_request_field(const std::string& name, Span span, const Env& env) {
  constexpr std::string_view kPrefix = "request.";
  const Expr request = env.stream && env.stream->packet ? env.stream->request : nullptr;
  if (!request || !name.starts_with(kPrefix)) return nullptr;
  const std::string field = name.substr(kPrefix.size());
  Expr value = find_packet_field(field, request, span, env);
  if (!value) value = find_yielding_field(field, request, env);
  if (!value) return nullptr;
  visit_parts(value, [&](Expr part) {
    if (!is_tracked_call(part) || part->name.ends_with("_facts") || part->is_call("_carries_messages")) return true;
    fail(span, quoted(name) + " depends on other packets than the request",
         "read it of the response, or join on `exchange`");
  });
  ExprPool& pool = env.pool();
  return pool.choose(pool.is_null(request), pool.null(value->type), value);
}

}  // namespace tq
