// The end of a pipeline: what is printed or written.
#include <fmt/core.h>

#include <utility>

#include "base/file_name.h"
#include "lang/bind/gauges.h"
#include "lang/bind/names.h"
#include "lang/bind/packet_views.h"
#include "lang/bind/streams.h"
#include "lang/declared/fields.h"
#include "plan/analysis.h"

namespace tq {
namespace {

Field field_of(const NamedValue& column, const Env& env) {
  Field field{column.name, column.value->type, env.compilation().look_of(column.value)};
  if (field.type->is_number() && (field.name.ends_with("bits_per_second") || field.name.ends_with("_bps")))
    field.look.unit = Unit::BitRate;
  return field;
}

// The values for each {KEY} in a path.
NamedValues path_keys(const Name& path, Stream& stream, const Env& env) {
  NamedValues keys;
  for (size_t open = path.text.find('{'); open != std::string::npos; open = path.text.find('{', open + 1)) {
    const size_t close = path.text.find('}', open);
    if (close == std::string::npos) fail(path.span, "a `{` in this path is never closed");
    const std::string name = path.text.substr(open + 1, close - open - 1);
    Expr value = nullptr;
    std::vector<std::string> open_keys;
    for (const Scope& scope : stream.scopes) {
      if (const Expr column = find_value(scope.columns, name)) value = column;
      for (const NamedValue& column : scope.columns) open_keys.push_back(column.name);
    }
    if (!value && name == "ts" && stream.packet) {
      fail(path.span, "`{ts}` in a path needs a window", R"(write `window 1h | write "{ts}.pcap"`)");
    }
    if (!value) value = find_in_record(name, path.span, env.reading(stream));
    if (!value) {
      fail(path.span, quoted("{" + name + "}") + " in this path is no key",
           open_keys.empty() ? "split the stream first: " + quoted("demux " + name)
                             : "the keys are " + quoted_list(open_keys, "and"));
    }
    assign_value(keys, {name, value});
  }
  return keys;
}

// Whether the column is an element of the list that it hides, as after `unnest dns.a`.
bool is_element_of(Expr column, Expr list, const Node* node) {
  for (; !node->inputs.empty(); node = node->input().node) {
    if (node->is<UnnestSpec>() && node->outputs[0] == column) return node->input().args[0] == list;
  }
  return false;
}

// Packets are written as they were captured, so a file must not seem to hold what `set` gave their fields.
void check_fields_are_unchanged(const Stream& stream, Span span, const Env& env) {
  for (const auto& [name, column] : stream.columns) {
    const Expr field = find_packet_field(name, stream.packet, span, env);
    if (!field || field == column || is_element_of(column, field, stream.node)) continue;
    fail(span,
         fmt::format("the column {} hides the packet field of that name, but packets are written unchanged",
                     quoted(name)),
         "to write the original packets, rename the column; to write the new values, `select` them into a .csv file");
  }
}

bool waits_for_end(const Node* node) {
  for (; !node->inputs.empty(); node = node->input().node) {
    if (emits_at_end(*node)) return true;
    if (!traits_of(*node).passes_columns) break;
  }
  return false;
}

}  // namespace

void add_result(const std::string& name, Stream stream, Span span, const Env& env) {
  Compilation& compilation = env.compilation();
  Result result{.name = name};
  Port port{stream.node};
  NamedValues keys;
  if (stream.written_to) {
    result.path = stream.written_to->text;
    keys = path_keys(*stream.written_to, stream, env);
    // A file can be completed when the innermost window whose time is in its name closes.
    const Scope* window = stream.innermost_window();
    if (window && find_value(keys, "ts") == window->columns[0].value) port.window = window->window;
    if (names_capture_file(result.path) && !stream.packet) {
      fail(stream.written_to->span, "a capture file takes packets, but these records are rows",
           "write them before `select` or `agg`, or to a .csv, .tsv or .json file");
    }
    for (const Result& other : compilation.graph().outline.results) {
      if (other.path == result.path) fail(stream.written_to->span, "two results are written to this path");
    }
  }
  stream.close_all_scopes();
  const bool as_packets = stream.written_to ? names_capture_file(result.path) : compilation.options.packet_output;
  if (as_packets && stream.packet)
    check_fields_are_unchanged(stream, stream.written_to ? stream.written_to->span : span, env);
  const NamedValues columns = !stream.packet ? stream.columns
                              : as_packets   ? NamedValues{{"packet", stream.packet}}
                                             : view_packets(stream, result.view, span, env);
  for (const auto& [values, schema] :
       {std::pair(&columns, &result.schema), std::pair(&std::as_const(keys), &result.path_keys)}) {
    for (const NamedValue& column : *values) {
      schema->push_back(field_of(column, env));
      port.args.push_back(column.value);
    }
  }
  if (port.window) port.args.push_back(port.window);
  result.view.is_windowed = stream.timing.grain > 1;
  result.view.fitted_step = stream.fitted.second == stream.node ? stream.fitted.first : 0;
  result.has_window_id = port.window;
  result.emits_at_end = waits_for_end(stream.node);
  if (compilation.options.plans_gauges) result.gauges = plan_gauges(stream, result, port);
  std::vector<Result>& results = compilation.graph().outline.results;
  compilation.add_node({.spec = ResultSpec{results.size()}, .inputs = {std::move(port)}}, "result", span);
  results.push_back(std::move(result));
}

}  // namespace tq
