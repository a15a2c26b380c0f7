#include "lang/bind/pasted.h"

#include <fmt/core.h>

#include <ctime>

#include "lang/bind/names.h"
#include "lang/bind/terms.h"
#include "lang/declared/fields.h"
#include "types/text.h"

namespace tq {
namespace {

// Pairs of hex digits, with any of Wireshark's separators.
std::optional<Value> spelled_bytes(std::string_view text) {
  std::string digits(text.starts_with("0x") ? text.substr(2) : text);
  std::erase_if(digits, [](char c) { return c == ':' || c == '-' || c == '.'; });
  return parse_value(type_of(Kind::Bytes), digits.size() == 1 ? "0" + digits : digits);
}

std::optional<Value> spelled_mac(std::string_view text) {
  const std::optional<Value> bytes = spelled_bytes(text);
  if (!bytes || bytes->as<Bytes>().size != 6) return std::nullopt;
  const uint8_t* wire = bytes->as<Bytes>().data;
  return Value::of(type_of(Kind::Mac), int64_t{load_be16(wire)} << 32 | load_be32(wire + 2));
}

// Wireshark prints a time as `Jan  1, 2010 00:00:00.5 UTC`.
std::optional<Value> spelled_time(std::string text, const TimeZone& zone) {
  std::tm date{};
  if (const char* rest = strptime(text.c_str(), "%b %d, %Y", &date))
    text = fmt::format("{:04}-{:02}-{:02}{}", date.tm_year + 1900, date.tm_mon + 1, date.tm_mday, rest);
  if (text.ends_with(" UTC")) text.replace(text.size() - 4, 4, "Z");
  return parse_value(type_of(Kind::Time), text, zone);
}

std::optional<Value> quoted_value(Type type, const std::string& text, const TimeZone& zone) {
  if (type->kind == Kind::Time) return spelled_time(text, zone);
  if (type->kind == Kind::Mac) return spelled_mac(text);
  if (type->kind == Kind::Flow) return parse_value(type, text);
  if (type->kind != Kind::Addr && type->kind != Kind::Net) return std::nullopt;
  return parse_value(type_of(text.find('/') == text.npos ? Kind::Addr : Kind::Net), text);
}

std::optional<Value> value_beside(Type other, const Term& term, const Env& env) {
  const bool is_literal = term.form == Term::Form::Literal && term.literal != Kind::Null;
  const std::string_view text = term.span.text();
  if (is_literal && term.literal == Kind::String)
    return quoted_value(other, term.head.text, env.compilation().options.zone);
  if (other->kind == Kind::Time || other->kind == Kind::Duration) {
    const bool is_number = is_literal && (term.literal == Kind::Int || term.literal == Kind::Float);
    const auto seconds = is_number ? parse_value(type_of(Kind::Duration), term.head.text) : std::nullopt;
    return seconds ? std::optional(Value::of(other, seconds->as<int64_t>())) : std::nullopt;
  }
  if (other->kind == Kind::String && is_literal && term.literal == Kind::Bytes) {
    const std::optional<Value> bytes = spelled_bytes(text);
    return bytes ? std::optional(Value::string(bytes->as<Bytes>().text())) : std::nullopt;
  }
  if (other->kind != Kind::Bytes && other->kind != Kind::Mac) return std::nullopt;
  // The scanner takes some spellings for names, numbers, addresses or subtractions.
  const bool is_free = is_literal || (term.form == Term::Form::Operator && term.head.text == "-") ||
                       (term.form == Term::Form::Name && text.size() > 1 && is_unknown_word(term, env));
  return !is_free ? std::nullopt : other->kind == Kind::Mac ? spelled_mac(text) : spelled_bytes(text);
}

// Applies `change` to a field, or to each of the fields that it stands for, as `eth.addr` does.
Expr for_each_field(Expr value, const std::function<Expr(Expr)>& change, const Term& term, const Env& env) {
  if (value->kind == ExprKind::If && value->args[2]->is_null()) {
    const Expr changed = for_each_field(value->args[1], change, term, env);
    return env.pool().choose(value->args[0], changed, env.pool().null(changed->type));
  }
  if (!value->is_call("_list")) return change(value);
  Exprs fields;
  for (const Expr field : value->args) fields.push_back(change(field));
  return call_function("_list", fields, term, env);
}

bool is_address(Type type) { return type->kind == Kind::Mac || type->kind == Kind::Addr; }

// Null where the bytes do not reach.
Expr exact_slice(Expr value, Expr offset, Expr length, const Term& term, const Env& env) {
  const auto cut = [&](Expr field) {
    if (is_address(field->type)) field = call_function("bytes", {field}, term, env);
    if (!length) return call_function("slice", {field, offset}, term, env);
    const Expr part = call_function("slice", {field, offset, length}, term, env);
    const Expr is_whole = call_function("==", {call_function("length", {part}, term, env), length}, term, env);
    return env.pool().choose(is_whole, part, env.pool().null(part->type));
  };
  return for_each_field(value, cut, term, env);
}

// `value` is the term's.
Expr protocol_bytes(Expr value, const Term& written, const Env& env) {
  const auto [term, where] = peel(written, env);
  const Expr packet = where.stream ? where.stream->packet : where.packet;
  if (value->type->kind != Kind::Bool || term->form != Term::Form::Name || !packet ||
      is_defined(term->head.text, where)) {
    return nullptr;
  }
  return find_protocol_bytes(current_name(term->head.text, where), packet, where);
}

}  // namespace

Expr constant_beside(Type other, const Term& written, const Env& env) {
  const auto [term, where] = peel(written, env);
  const std::optional<Value> value = other ? value_beside(other, *term, where) : std::nullopt;
  return value ? env.pool().constant(*value) : nullptr;
}

Expr bind_contents(const Term& term, const Env& env) {
  const Expr value = bind_term(term, env);
  const Expr bytes = protocol_bytes(value, term, env);
  return bytes ? bytes : value;
}

Expr bind_slice(const Term& term, const Env& env) {
  const Expr length = term.args.size() > 2 ? bind_term(*term.args[2], env) : nullptr;
  return exact_slice(bind_contents(*term.args[0], env), bind_term(*term.args[1], env), length, term, env);
}

Expr bind_index(const Term& term, const Env& env) {
  const Expr value = bind_term(*term.args[0], env);
  const Expr index = bind_term(*term.args[1], env);
  const Expr bytes = is_address(value->type) ? value : protocol_bytes(value, *term.args[0], env);
  if (bytes) return exact_slice(bytes, index, env.pool().integer(1), term, env);
  const Expr element = call_function("[]", {value, index}, term, env);
  env.program->set_record_type(element, env.program->record_type_of(value));
  return element;
}

Expr bind_len(const Term& term, const Env& env) {
  if (term.args.size() != 1) fail(term.span, "`len` takes 1 argument", "write `len(dns.qry.name)`");
  const auto measure = [&](Expr field) {
    if (is_address(field->type)) field = call_function("bytes", {field}, term, env);
    return call_function("length", {field}, term, env);
  };
  return for_each_field(bind_contents(*term.args[0], env), measure, term, env);
}

Expr as_condition(Expr value, const Term& written, const Env& env) {
  const auto [term, where] = peel(written, env);
  if (term->form == Term::Form::Operator && term->head.text == "&" && value->type->is_integer())
    return call_function("!=", {value, env.pool().integer(0)}, *term, env);
  const bool is_field = term->form == Term::Form::Name && !is_defined(term->head.text, where) &&
                        (term->head.text.find('.') != std::string::npos || !value->type->is_number());
  return is_field || (term->form == Term::Form::Operator && term->head.text == "[:]") ? env.pool().is_not_null(value)
                                                                                      : nullptr;
}

void warn_if_bare_flag(const Term& condition, const Env& env) {
  const std::string& name = condition.head.text;
  if (condition.form != Term::Form::Name || !condition.span.file || condition.span.file->path != "-Y" ||
      name.find(".flags.") == std::string::npos) {
    return;
  }
  env.compilation().warn(condition.span, "this holds if the flag is set, where Wireshark tests only that it is there",
                         "write " + quoted(name + " == 1") + ", which means the same in both");
}

void warn_if_read_otherwise(const Term& field, const Term& other, const Env& env) {
  constexpr int64_t kLargestRelative = 10'000'000;
  const std::string& name = field.head.text;
  if (field.form != Term::Form::Name || (name != "tcp.seq" && name != "tcp.ack" && name != "tcp.nxtseq") ||
      other.form != Term::Form::Literal || other.literal != Kind::Int || is_defined(name, env)) {
    return;
  }
  const std::optional<Value> number = parse_value(type_of(Kind::Int), other.head.text);
  if (!number || number->as<int64_t>() > kLargestRelative || (name == "tcp.ack" && number->as<int64_t>() == 0)) return;
  env.compilation().warn(field.span, quoted(name) + " is the number on the wire, where Wireshark counts from the SYN",
                         name == "tcp.nxtseq"
                             ? "for Wireshark's meaning write `tcp.seq_rel + tcp.len`"
                             : fmt::format("write `{0}_rel` for Wireshark's meaning, or `{0}_raw` for this one", name));
}

}  // namespace tq
