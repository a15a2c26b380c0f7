// Finds the fields of declared types, the built-in protocols among them.
#include <fmt/core.h>

#include "lang/bind/terms.h"
#include "lang/declared/fields.h"
#include "lang/declared/layout.h"

namespace tq {
namespace {

bool is_record_type(DeclaredType type) { return find_item(type.declaration->clauses, "record"); }

// Within a type, its own members and its ancestors' are read as if it applied.
Expr member_seen_from(Layout& layout, const std::string& name, const Env& env) {
  for (const Layout* own = env.layout; own; own = own->parent) {
    if (own == &layout) return layout.unguarded_member(name);
  }
  return layout.member(name);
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

Expr find_packet_field(const std::string& name, Expr packet, Span span, const Env& env) {
  const Program& program = *env.program;
  const std::string& record_name = program.compilation.record_type();
  if (name.starts_with('_') && !env.built_in) return nullptr;
  const size_t dot = name.find('.');
  if (const DeclaredType type = program.find_type(name.substr(0, dot), env.built_in)) {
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
    if (const Expr value = member_seen_from(layout, name.substr(dot + 1), env)) return value;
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
      if (!member.name.text.starts_with('_')) names.push_back(member.name.text);
    }
  }
  return names;
}

void check_type(const Declaration& type, const Env& env) {
  check_clauses(type.clauses);
  if (const Item* sync = find_item(type.clauses, "sync"); sync && !is_record_type({&type})) {
    fail(sync->name.span, "`sync` goes with `record`", "write `record size + 4 sync 0x7e7e`");
  }
  Layout& layout = Layout::in_packet({&type}, env.compilation().source_packet(), env);
  std::set<std::string_view> names;
  for (const Member& member : type.members) {
    if (!names.insert(member.name.text).second) fail(member.name.span, quoted(member.name.text) + " is defined twice");
    check_clauses(member.clauses);
    for (const Item& clause : member.clauses) {
      if (member.value && clause.name.text != "as")
        fail(clause.name.span, "a computed field has no place or byte order");
    }
    layout.member(member.name.text);
  }
  layout.presence();
  if (is_record_type({&type})) bind_record_format({&type}, env);
}

}  // namespace tq
