// The types of a declared type's fields.
#include <fmt/core.h>

#include "base/hash.h"
#include "lang/bind/terms.h"
#include "lang/declared/fields.h"
#include "lang/declared/layout.h"
#include "plan/elements.h"
#include "plan/resolve.h"

namespace tq {
namespace {

struct BasicFieldType {
  std::string_view name;
  Encoding encoding;
  size_t bits;  // 0 if a size follows the name
  Kind kind;
};

constexpr BasicFieldType kBasicFieldTypes[] = {
    {"u8", Encoding::Unsigned, 8, Kind::Int},   {"u16", Encoding::Unsigned, 16, Kind::Int},
    {"u24", Encoding::Unsigned, 24, Kind::Int}, {"u32", Encoding::Unsigned, 32, Kind::Int},
    {"u40", Encoding::Unsigned, 40, Kind::Int}, {"u48", Encoding::Unsigned, 48, Kind::Int},
    {"u56", Encoding::Unsigned, 56, Kind::Int}, {"u64", Encoding::Unsigned, 64, Kind::UInt},
    {"i8", Encoding::Signed, 8, Kind::Int},     {"i16", Encoding::Signed, 16, Kind::Int},
    {"i24", Encoding::Signed, 24, Kind::Int},   {"i32", Encoding::Signed, 32, Kind::Int},
    {"i40", Encoding::Signed, 40, Kind::Int},   {"i48", Encoding::Signed, 48, Kind::Int},
    {"i56", Encoding::Signed, 56, Kind::Int},   {"i64", Encoding::Signed, 64, Kind::Int},
    {"f32", Encoding::Float, 32, Kind::Float},  {"f64", Encoding::Float, 64, Kind::Float},
    {"ipv4", Encoding::Ipv4, 32, Kind::Addr},   {"ipv6", Encoding::Ipv6, 128, Kind::Addr},
    {"mac", Encoding::Mac, 48, Kind::Mac},      {"bits", Encoding::Unsigned, 0, Kind::Int},
    {"bytes", Encoding::Bytes, 0, Kind::Bytes}, {"string", Encoding::String, 0, Kind::String},
    {"ascii", Encoding::Ascii, 0, Kind::Int},   {"utf16", Encoding::Bytes, 0, Kind::Bytes},
};

bool is_as_bool(const Member& member) {
  const Item* as = find_item(member.clauses, "as");
  return as && as->value->head.text == "bool";
}

}  // namespace

bool has_integer_type(const Member& member) {
  const auto* basic = std::ranges::find(kBasicFieldTypes, member.type.text, &BasicFieldType::name);
  return basic != std::end(kBasicFieldTypes) &&
         (basic->encoding == Encoding::Unsigned || basic->encoding == Encoding::Signed);
}

std::optional<WireField> wire_field_of(const Member& member, const Env& env) {
  const std::string& name = member.type.text;
  const auto* basic = std::ranges::find(kBasicFieldTypes, name, &BasicFieldType::name);
  if (name == "utf16" && record_type_named(member, env)) return std::nullopt;
  if (basic == std::end(kBasicFieldTypes)) {
    const Type type = find_type(name);
    if (!type || !type->extension.wire_size) return std::nullopt;
    return WireField{.encoding = Encoding::Extension, .bit_width = type->extension.wire_size * 8, .type = type};
  }
  if (!basic->bits && !member.size && (name == "bits" || !find_item(member.clauses, "until"))) {
    fail(member.type.span, quoted(name) + " needs a size",
         "write " + quoted(name + "(4)") +
             (name == "bits" ? "" : ", or " + quoted(name + "(..)") + " for all the rest"));
  }
  if (basic->bits && member.size) {
    fail(member.size->span, quoted(name) + " has a fixed size", "to repeat it, write " + quoted(name + "[4]"));
  }
  WireField field{basic->encoding, 0, basic->bits, find_item(member.clauses, "le") != nullptr, type_of(basic->kind)};
  if (name == "bits") {
    field.bit_width = bind_count(*member.size, env);
    if (field.bit_width > 64) fail(member.size->span, "a bit field has at most 64 bits", "for more, use `bytes(n)`");
    if (field.bit_width == 64) field.type = type_of(Kind::UInt);
  }
  if (field.encoding == Encoding::Unsigned && is_as_bool(member)) field.type = type_of(Kind::Bool);
  return field;
}

DeclaredType record_type_named(const Member& member, const Env& env) {
  const std::string& name = member.type.text;
  const Protocol* near = env.layout ? env.layout->type.protocol : nullptr;
  const Declaration* beside = near ? env.compilation().find_built_in(name, Declaration::Form::Type, near) : nullptr;
  if (beside && !find_protocol(name)) return {beside, near};
  const DeclaredType type = env.program->find_type(name, env.built_in);
  return type || name != "ber" ? type : env.program->find_type("_ber", true);
}

std::string type_tag(DeclaredType type) {
  const std::string& name = type.declaration->name.text;
  return type.protocol && type.protocol->name != name ? fmt::format("{}.{}", type.protocol->name, name) : name;
}

uint32_t message_tag(DeclaredType type) { return hash_bytes(Bytes::of(type_tag(type)), 0) | 1; }

void fail_field_type(const Member& member, const Env& env) {
  if (member.type.text.empty()) {
    fail(member.name.span, quoted(member.name.text) + " needs a type or a value",
         fmt::format("write `{0}: u16` or `{0} = EXPR`", member.name.text));
  }
  std::vector<std::string> names = env.program->names_of(Declaration::Form::Type);
  for (const BasicFieldType& basic : kBasicFieldTypes) names.emplace_back(basic.name);
  fail(member.type.span, "no field type " + quoted(member.type.text),
       find_enum(member.type.text, env)
           ? "an enum goes after the field's type: " + quoted("u8 as " + member.type.text)
           : suggest(member.type.text, names,
                     "the types are u8 to u64, i8 to i64, f32, f64, bits(n), bytes(n), "
                     "string(n), utf16(n), ascii(n), ipv4, ipv6, mac, line, word, varint, quicint and ber"));
}

Expr apply_as(const Member& member, Expr value, const Env& env) {
  const Item* as = find_item(member.clauses, "as");
  if (!as) return value;
  ExprPool& pool = env.pool();
  const Name& name = as->value->head;
  const Type type = is_as_bool(member) ? type_of(Kind::Bool) : find_enum(name.text, env);
  if (!type) {
    fail(name.span, "no enum " + quoted(name.text), suggest(name.text, env.program->names_of(Declaration::Form::Enum)));
  }
  if (value->type == type || value->type->element == type) return value;
  const Type from = value->type->element ? value->type->element : value->type;
  if (!from->is_integer() && from->kind != Kind::Enum) {
    fail(name.span, fmt::format("`as` applies to an integer, but this is of type {}", value->type->name));
  }
  if (type->kind == Kind::Enum) return pool.retype(value, value->type->element ? list_of(type) : type);
  if (value->type->element) fail(name.span, "`as bool` does not apply to this list");
  return call_function("bool", {value}, *as->value, env);
}

Expr map_over(Expr records, Expr value, const Env& env) {
  return env.pool().call(name_of_map(value), {records}, map_records(env.compilation().any_record(), value));
}

}  // namespace tq
