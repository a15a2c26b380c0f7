// Finds the fields of declared types, the built-in protocols among them.
#include <fmt/core.h>

#include "lang/bind/terms.h"
#include "lang/declared/applications.h"
#include "lang/declared/fields.h"
#include "lang/declared/layout.h"

namespace tq {
namespace {

bool is_record_type(DeclaredType type) { return find_item(type.declaration->clauses, "record"); }

// Within a type, its own members and its ancestors' are read as if it applied.
Expr member_seen_from(Layout& layout, const std::string& name, const Env& env) {
  for (const Layout* own = env.layout; own; own = own->parent) {
    if (own == &layout) return layout.unguarded_member(name);
    if (own == layout.uncut.get()) return layout.uncut->unguarded_member(name);
  }
  return layout.member(name);
}

Unit unit_of_field(std::string_view name) {
  if (name == "tcp.flags") return Unit::TcpFlags;
  if (name == "eth.type" || name == "llc.type" || name == "gre.proto" || name.ends_with(".etype"))
    return Unit::EtherType;
  return Unit::None;
}

Type make_enum(const Declaration& declaration, const Env& env) {
  std::vector<EnumMember> members;
  std::set<std::string_view> names;
  for (const Member& member : declaration.members) {
    if (!member.type.text.empty() || !member.clauses.empty()) {
      fail(member.name.span, "an enum's member is a name and a number", "write " + quoted(member.name.text + " = 1"));
    }
    if (!names.insert(member.name.text).second) fail(member.name.span, quoted(member.name.text) + " is defined twice");
    const uint64_t next = members.empty() ? 0 : static_cast<uint64_t>(members.back().value) + 1;
    auto value = static_cast<int64_t>(next);
    if (member.value) {
      // A one-letter string is its byte, as in feeds that send `B` and `S`.
      const Value given = bind_constant(*member.value, env);
      const bool is_letter = given.type()->kind == Kind::String && given.as<Bytes>().size == 1;
      if (!is_letter && !given.type()->is_integer()) fail(member.value->span, "an enum's value must be an int");
      value = is_letter ? given.as<Bytes>()[0] : given.as<int64_t>();
    }
    members.push_back({member.name.text, value});
  }
  return enum_type(declaration.name.text, std::move(members));
}

void check_clauses(const Items& clauses) {
  for (const Item& clause : clauses) {
    if (find_item(clauses, clause.name.text) != &clause || (clause.name.text == "bit" && find_item(clauses, "at"))) {
      fail(clause.name.span, quoted(clause.name.text == "bit" ? "at" : clause.name.text) + " is given twice");
    }
  }
}

}  // namespace

Expr built_in_field(const std::string& name, Expr packet, Span span, const Env& env) {
  const Expr field = find_packet_field(name, packet, span, {.program = env.program, .built_in = true});
  if (!field) fail(span, "this needs the field " + quoted(name) + ", which this build of tq lacks");
  return field;
}

Expr find_yielding_field(const std::string& name, Expr packet, const Env& env) {
  const size_t dot = name.find('.');
  const Protocol* protocol = find_protocol(name.substr(0, dot));
  const DeclaredType type =
      protocol && protocol->yields ? env.program->find_type(protocol->name, env.built_in) : DeclaredType();
  if (!type.protocol || !type) return nullptr;
  Layout& layout = Layout::in_packet(type, packet, env);
  return dot == std::string::npos ? layout.presence() : member_seen_from(layout, name.substr(dot + 1), env);
}

// The `info` of whichever protocol in a .tq file applies. Of two, the one that is later by name wins.
static Expr describe_by_files(Expr packet, const Env& env) {
  Expr line = env.pool().null(type_of(Kind::String));
  for (const Protocol* protocol : all_protocols()) {
    const Expr own =
        protocol->is_file ? find_yielding_field(std::string(protocol->name) + ".info", packet, env) : nullptr;
    if (own) line = line->is_null() ? own : env.pool().coalesce(own, line);
  }
  return line;
}

Expr find_packet_field(const std::string& name, Expr packet, Span span, const Env& env) {
  const Program& program = *env.program;
  const std::string& record_name = program.compilation.record_type();
  if (name.starts_with('_') && !env.built_in) return nullptr;
  const size_t dot = name.find('.');
  if (name == "_file_info") return describe_by_files(packet, env);
  if (const Expr value = env.built_in ? find_yielding_field(name, packet, env) : nullptr) return value;
  const Protocol* protocol = find_protocol(name.substr(0, dot));
  const bool is_left_for_later =
      protocol && protocol->yields && (env.built_in || !program.find(protocol->name, Declaration::Form::Type));
  if (const DeclaredType type =
          is_left_for_later ? DeclaredType() : program.find_type(name.substr(0, dot), env.built_in)) {
    Layout& layout = Layout::in_packet(type, packet, env);
    const Layout* root = &layout;
    while (root->parent) root = root->parent;
    const std::string& root_name = root->type.declaration->name.text;
    if (is_record_type(root->type) && root_name != record_name && !env.layout) {
      fail(span, quoted(root_name) + " describes the records of a raw file",
           "read the file with `--type " + root_name + "`");
    }
    if (dot == std::string::npos) return layout.presence();
    // Wireshark gives IPv6 packets this one field of IPv4.
    if (name == "ip.version" && type.protocol) {
      return env.pool().coalesce(layout.member("version"), built_in_field("ipv6.version", packet, span, env));
    }
    if (const Expr value = member_seen_from(layout, name.substr(dot + 1), env)) {
      if (const Unit unit = type.protocol ? unit_of_field(name) : Unit::None; unit != Unit::None)
        program.compilation.set_unit(value, unit);
      return value;
    }
  }
  // The fields of a raw file's records need no prefix.
  const DeclaredType record = env.built_in || name == "ts" ? DeclaredType() : program.find_type(record_name);
  if (const Expr value = record ? member_seen_from(Layout::in_packet(record, packet, env), name, env) : nullptr) {
    return value;
  }
  const Expr value = Layout::in_packet(program.find_type("_short", true), packet, env).unguarded_member(name);
  if (value && (name == "len" || name == "caplen" || name == "iplen" || name == "paylen")) {
    program.compilation.set_unit(value, Unit::Bytes);
  }
  return value;
}

Expr find_protocol_bytes(const std::string& name, Expr packet, const Env& env) {
  const DeclaredType type = env.program->find_type(name);
  if (!type) return nullptr;
  Layout& layout = Layout::in_packet(type, packet, env);
  return env.pool().choose(layout.presence(), layout.start, env.pool().null(layout.start->type));
}

Expr find_connection_field(const std::string& name, Expr packet, const Env& env) {
  if (name.starts_with('_')) return nullptr;
  return Layout::in_packet(env.program->find_type("_connection", true), packet, env).unguarded_member(name);
}

Expr find_own_member(const std::string& name, const Env& env) {
  if (name == "this") return env.layout->start;
  const std::string prefix = env.layout->type.declaration->name.text + ".";
  const Expr value = env.layout->unguarded_member(name);
  return value || !name.starts_with(prefix) ? value : env.layout->unguarded_member(name.substr(prefix.size()));
}

Expr find_record_member(Expr value, const std::string& name, const Env& env) {
  const DeclaredType type = env.program->record_type_of(value);
  if (!type) return nullptr;
  if (value->type->kind != Kind::List) return Layout::over(type, value, env).member(name);
  const Expr each = Layout::over(type, env.compilation().any_record(), env).member(name);
  if (!each) return nullptr;
  const Expr list = map_over(value, each, env);
  env.program->set_record_type(list, env.program->record_type_of(each));
  return list;
}

Type find_enum(const std::string& name, const Env& env) {
  const Declaration* declaration = env.built_in ? nullptr : env.program->find(name, Declaration::Form::Enum);
  const bool built_in = !declaration;
  if (built_in) {
    declaration = env.compilation().find_built_in(name, Declaration::Form::Enum,
                                                  env.layout ? env.layout->type.protocol : nullptr);
  }
  if (!declaration) return nullptr;
  return env.compilation().enum_of(
      *declaration, [&] { return make_enum(*declaration, {.program = env.program, .built_in = built_in}); });
}

std::vector<std::string> member_names(DeclaredType type, const Env& env) {
  std::vector<std::string> names;
  for (const Layout* layout = &Layout::in_packet(type, env.compilation().source_packet(), env); layout;
       layout = layout->parent) {
    for (const Member& member : layout->type.declaration->members) {
      if (!member.name.text.starts_with('_') && !std::ranges::count(names, member.name.text))
        names.push_back(member.name.text);
    }
  }
  return names;
}

std::optional<InnerExprs> inner_frame_of(DeclaredType type, Expr packet, const Env& env) {
  const Item* inner = find_item(type.declaration->clauses, "inner");
  const Item* link = find_item(type.declaration->clauses, "link");
  if (link && !inner) fail(link->name.span, "`link` goes with `inner`");
  if (!inner) return std::nullopt;
  Layout& layout = Layout::in_packet(type, packet, env);
  ExprPool& pool = env.pool();
  const Expr bytes = bind_term(*inner->value, layout.env);
  if (bytes->type->kind != Kind::Bytes)
    fail(inner->value->span, "`inner` takes bytes, but this is of type " + bytes->type->name);
  const Expr link_type = link ? layout.stated_size("link") : pool.integer(kLinkRawIp);
  return InnerExprs{pool.choose(layout.presence(), bytes, pool.null(bytes->type)), link_type};
}

Exprs decap_args(Expr packet, const Env& env) {
  ExprPool& pool = env.pool();
  std::optional<InnerExprs> first;
  for (size_t i = env.program->items.size(); i-- > 0;) {
    const Declaration* item = env.program->items[i];
    if (item->form != Declaration::Form::Type && item->form != Declaration::Form::Decode) continue;
    const DeclaredType type = env.program->find_type(item->name.text);
    const std::optional<InnerExprs> own = type ? inner_frame_of(type, packet, env) : std::nullopt;
    if (!own) continue;
    first = !first ? *own
                   : InnerExprs{pool.coalesce(own->bytes, first->bytes),
                                pool.choose(pool.is_null(own->bytes), first->link_type, own->link_type)};
  }
  return first ? Exprs{packet, first->bytes, first->link_type} : Exprs{packet};
}

void check_type(const Declaration& type, const Env& env) {
  check_clauses(type.clauses);
  if (const Item* sync = find_item(type.clauses, "sync"); sync && !is_record_type({&type})) {
    fail(sync->name.span, "`sync` goes with `record`", "write `record size + 4 sync 0x7e7e`");
  }
  Layout& layout = Layout::in_packet({&type}, env.compilation().source_packet(), env);
  std::map<std::string_view, const Member*> names;
  for (const Member& member : type.members) {
    const Member* earlier = std::exchange(names[member.name.text], &member);
    if (earlier && (earlier->branches.empty() || member.branches.empty() || earlier->branches == member.branches))
      fail(member.name.span, quoted(member.name.text) + " is defined twice");
    check_clauses(member.clauses);
    for (const Item& clause : member.clauses) {
      if (member.value && clause.name.text != "as")
        fail(clause.name.span, "a computed field has no place or byte order");
    }
    layout.member(member.name.text);
  }
  layout.presence();
  layout.alignment();
  application_of({&type}, env);
  inner_frame_of({&type}, env.compilation().source_packet(), env);
  if (is_record_type({&type})) bind_record_format({&type}, env);
}

}  // namespace tq
