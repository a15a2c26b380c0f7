#include "lang/bind/flow_records.h"

#include "connections/flows/elements.h"
#include "lang/bind/stages.h"
#include "lang/declared/fields.h"
#include "plan/resolve.h"

namespace tq {

bool reads_flow_export(const TrackerKind& kind) {
  return std::ranges::count(kind.outputs, kPackedFlowRecord, &TrackerKind::Output::name) > 0;
}

// Other traffic then costs no look-up of a state.
void keep_flow_export(const Name& verb, Stream& stream, const Env& env) {
  ExprPool& pool = env.pool();
  const Expr condition =
      resolve_call(pool, "==", {resolve_call(pool, "_may_export_flows", {stream.packet}), pool.integer(1)});
  append_node({.spec = FilterSpec{}, .inputs = {{.node = stream.node, .args = {condition}}}}, verb, stream, env);
}

void name_flow_columns(const TrackerKind& kind, Stream& stream, const Env& env) {
  stream.identity = nullptr;
  stream.packet = std::exchange(stream.request, nullptr);
  if (kind.name != "flows") return;
  stream.packet = nullptr;
  NamedValues columns = {{"ts", stream.ts}};
  for (const std::string name :
       {"start", "end", "src", "dst", "proto", "sport", "dport", "packets", "bytes", "sampling_rate", "tcp_flags",
        "in_interface", "out_interface", "src_as", "dst_as", "vlan", "exporter", "reverse_packets", "reverse_bytes"}) {
    Expr value = find_value(stream.unprinted, name);
    if (name == "proto") value = env.pool().retype(value, find_enum("IpProto", env));
    if (name.ends_with("bytes")) env.compilation().set_unit(value, Unit::Bytes);
    columns.push_back({name, value});
  }
  for (const NamedValue& earlier : stream.columns) assign_value(columns, earlier);
  for (const NamedValue& value : std::exchange(stream.unprinted, {})) {
    if (!find_value(columns, value.name)) stream.unprinted.push_back(value);
  }
  stream.columns = std::move(columns);
}

Expr find_flow_element_field(const std::string& name, const Env& env) {
  const Expr record = env.stream ? find_value(env.stream->unprinted, kPackedFlowRecord) : nullptr;
  const std::optional<ElementReader> reader = record ? find_flow_element(name) : std::nullopt;
  if (!reader) return nullptr;
  return resolve_call(env.pool(), reader->function,
                      {record, env.pool().integer(static_cast<int64_t>(reader->element))});
}

std::vector<std::string> flow_element_names_of(const Stream& stream) {
  return find_value(stream.unprinted, kPackedFlowRecord) ? flow_element_names() : std::vector<std::string>{};
}

}  // namespace tq
