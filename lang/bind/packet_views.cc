#include "lang/bind/packet_views.h"

#include <fmt/core.h>

#include "functions/lift.h"
#include "lang/bind/names.h"
#include "lang/bind/terms.h"
#include "lang/declared/fields.h"
#include "lang/declared/layout.h"
#include "types/escape.h"
#include "types/readable.h"
#include "types/text.h"

namespace tq {
namespace {

// A line of the tree. The value of a protocol's own line is its bytes.
struct TreeLine {
  std::string label;
  bool is_protocol = false;
  bool hides_false = false;
  Unit unit = Unit::None;
};

std::vector<std::string> own_fields(DeclaredType type) {
  std::vector<std::string> names;
  for (const Member& member : type.declaration->members) {
    const std::string& name = member.name.text;
    if (!name.starts_with('_') && !std::ranges::count(names, name)) names.push_back(name);
  }
  return names;
}

bool repeats_others(const std::string& protocol, const std::string& field) {
  if (protocol == "frame") return field == "data" || field == "time_epoch";
  if (protocol == "tcp" || protocol == "udp" || protocol == "sctp") return field == "port" || field.ends_with("_raw");
  if (protocol == "eth" || protocol == "ip" || protocol == "ipv6" || protocol == "wlan") return field == "addr";
  return field == "info";
}

void append_tree_value(Type type, const void* cell, Unit unit, std::string& out) {
  constexpr size_t kMostBytes = 32;
  if (type->kind == Kind::List) {
    const auto list = load<List>(cell);
    const size_t width = type->element->width;
    for (size_t i = 0; i < list.size; ++i) {
      if (i) out += ", ";
      list.is_null(i, width)
          ? void(out += '-')
          : append_tree_value(type->element, static_cast<const char*>(list.data) + i * width, unit, out);
    }
  } else if (type->kind == Kind::Bytes && load<Bytes>(cell).size > kMostBytes) {
    const Bytes start = load<Bytes>(cell).first(kMostBytes);
    append_text(type, &start, out);
    out += fmt::format("... ({} bytes)", load<Bytes>(cell).size);
  } else if (unit == Unit::TcpFlags) {
    out += fmt::format("{:#05x} {}", load<int64_t>(cell), tcp_flag_names(load<int64_t>(cell)));
  } else if (unit == Unit::EtherType) {
    out += ether_type_text(load<int64_t>(cell));
  } else {
    std::string text;
    append_text(type, cell, text);
    append_escaped(text, out);
  }
}

// An outer protocol has more bytes than what it carries, and comes first.
std::string tree_of(const std::vector<TreeLine>& lines, std::span<const Column> columns, Row row) {
  std::vector<std::pair<size_t, std::string>> sections;
  bool is_present = false;
  for (size_t i = 0; i < lines.size(); ++i) {
    const TreeLine& line = lines[i];
    const Column& column = columns[i];
    if (line.is_protocol) {
      is_present = !column.nulls[row];
      if (is_present) sections.emplace_back(sections.empty() ? SIZE_MAX : column.as<Bytes>()[row].size, line.label);
    } else if (is_present && !column.nulls[row] && !(line.hides_false && !column.as<bool>()[row])) {
      std::string& text = sections.back().second += line.label;
      append_tree_value(column.type, column.cell(row), line.unit, text);
      text += '\n';
    }
  }
  std::ranges::stable_sort(sections, std::greater(), [](const auto& section) { return section.first; });
  std::string tree;
  for (const auto& [size, text] : sections) tree += text;
  return tree;
}

std::vector<std::string> shown_protocols(const Env& env) {
  std::vector<std::string> names = {"frame"};
  const auto add = [&](const std::string& name) {
    const DeclaredType type = name.starts_with('_') ? DeclaredType() : env.program->find_type(name);
    // `conn` is no header, but Zeek's view of a connection.
    if (!type || std::ranges::count(names, name) || (type.protocol && name == "conn")) return;
    const Items& clauses = type.declaration->clauses;
    const bool is_header = find_item(clauses, "extends") || find_item(clauses, "at");
    if (find_item(clauses, "record") ? name == env.compilation().record_type() : is_header) names.push_back(name);
  };
  for (const Protocol* protocol : all_protocols()) add(std::string(protocol->name));
  for (const std::string& name : env.program->names_of(Declaration::Form::Type)) add(name);
  return names;
}

Expr bind_tree(const Stream& stream, const Env& env) {
  auto lines = std::make_shared<std::vector<TreeLine>>();
  Exprs values;
  for (const std::string& protocol : shown_protocols(env)) {
    const DeclaredType type = env.program->find_type(protocol);
    const std::string title = comment_after(type.declaration->name.span);
    lines->push_back({escaped(protocol + (title.empty() ? "" : ": " + title)) + '\n', true});
    values.push_back(find_protocol_bytes(protocol, stream.packet, env));
    const std::vector<std::string> fields = own_fields(type);
    // A field such as `flags.syn` goes below the first of which it is a part.
    const auto whole_of = [&](const std::string& part) {
      return std::ranges::find_if(
          fields, [&](const std::string& each) { return each == part || part.starts_with(each + '.'); });
    };
    std::vector<std::string> ordered = fields;
    std::ranges::stable_sort(ordered, {}, whole_of);
    for (const std::string& field : ordered) {
      if (type.protocol && repeats_others(protocol, field)) continue;
      const Expr value = Layout::in_packet(type, stream.packet, env).member(field);
      const bool is_part = *whole_of(field) != field;
      const Expr named = type.protocol ? built_in_field(protocol + "." + field, stream.packet, {}, env) : value;
      lines->push_back({escaped(fmt::format("{}{}.{}: ", is_part ? "    " : "  ", protocol, field)), false,
                        value->type == kBool && field.find("flags.") == std::string::npos,
                        env.compilation().unit_of(named)});
      values.push_back(value);
    }
  }
  const auto kernel = [lines](const Call& call, ColumnBuffer& out) {
    for (const Row row : call.rows) out.set(row, call.arena.copy(tree_of(*lines, call.args, row)));
  };
  return env.pool().call("_tree", values, {.result = kString, .kernel = kernel, .cost = 10'000});
}

NamedValues list_columns(const Stream& stream, Span span, const Env& env) {
  const auto field = [&](const char* name) { return built_in_field(name, stream.packet, span, env); };
  const auto text = [&](Expr value) { return call_function("string", {value}, {.span = span}, env); };
  ExprPool& pool = env.pool();
  const Expr service = pool.coalesce(find_connection_field("service", stream.packet, env),
                                     call_function("lower", {text(field("proto"))}, {.span = span}, env));
  return {{"no", field("frame.number")},
          {"ts", stream.ts},
          {"src", pool.coalesce(text(field("src")), text(field("eth.src")))},
          {"dst", pool.coalesce(text(field("dst")), text(field("eth.dst")))},
          {"service", service},
          {"len", field("len")}};
}

NamedValues summary_of(const Stream& stream, Span span, const Env& env) {
  NamedValues summary = {{"ts", stream.ts}};
  const Declaration* record = env.program->find(env.compilation().record_type(), Declaration::Form::Type);
  if (record) {
    for (const std::string& name : member_names({record}, env)) {
      assign_value(summary, {name, find_packet_field(name, stream.packet, span, env)});
    }
  } else {
    for (const std::string name : {"src", "dst", "proto", "sport", "dport", "len", "_info"}) {
      summary.push_back({name.substr(name[0] == '_'), built_in_field(name, stream.packet, span, env)});
    }
  }
  for (const NamedValue& column : stream.columns) assign_value(summary, column);
  return summary;
}

}  // namespace

NamedValues view_packets(const Stream& stream, View& view, Span span, const Env& env) {
  const CompileOptions& options = env.compilation().options;
  if (stream.written_to) return summary_of(stream, span, env);
  if (options.shows_fields || options.shows_bytes) {
    view.kind = View::Kind::Text;
    const Term place{.span = span};
    const auto literal = [&](std::string_view text) { return env.pool().constant(Value::string(text)); };
    Exprs parts;
    if (options.shows_fields) {
      parts.push_back(bind_tree(stream, env));
    } else {
      NamedValues line = list_columns(stream, span, env);
      line.push_back({"info", find_connection_field("info", stream.packet, env)});
      for (const NamedValue& column : line) {
        const Expr cell = call_function("_escaped", {call_function("string", {column.value}, place, env)}, place, env);
        parts.insert(parts.end(),
                     {env.pool().coalesce(cell, literal("-")), literal(column.name == "info" ? "\n" : "  ")});
      }
    }
    if (options.shows_bytes)
      parts.push_back(call_function("_hex_dump", {built_in_field("frame.data", stream.packet, span, env)}, place, env));
    parts.push_back(literal("\n"));
    return {{"text", call_function("concat", parts, place, env)}};
  }
  if (!options.lists_packets || !env.compilation().record_type().empty()) return summary_of(stream, span, env);
  view.kind = View::Kind::PacketList;
  NamedValues list = list_columns(stream, span, env);
  for (const NamedValue& column : stream.columns) assign_value(list, column);
  if (!find_value(list, "info")) list.push_back({"info", find_connection_field("info", stream.packet, env)});
  return list;
}

Items with_wildcards_expanded(const Items& items, const Env& env) {
  Items expanded;
  for (const Item& item : items) {
    const Term& term = *item.value;
    if (term.form != Term::Form::Name || !term.head.text.ends_with(".*") || !item.name.text.empty() ||
        term.span.text().ends_with('`')) {
      expanded.push_back(item);
      continue;
    }
    const std::string pattern = current_name(term.head.text, env);
    const std::string owner = pattern.substr(0, pattern.find('.'));
    const DeclaredType type = env.program->find_type(owner);
    const size_t before = expanded.size();
    for (const std::string& field : type ? own_fields(type) : std::vector<std::string>()) {
      const std::string name = fmt::format("{}.{}", owner, field);
      if (name.starts_with(pattern.substr(0, pattern.size() - 1)))
        expanded.push_back({{}, name_term({name, term.span})});
    }
    if (expanded.size() == before)
      fail(term.span, "no field matches " + quoted(pattern), "`tq fields` lists the fields");
  }
  return expanded;
}

std::string comment_after(Span declared) {
  std::string_view line = std::string_view(declared.file->text).substr(declared.begin);
  line = line.substr(0, line.find('\n'));
  const size_t comment = line.find("# ");
  return std::string(comment == line.npos ? "" : line.substr(comment + 2));
}

}  // namespace tq
