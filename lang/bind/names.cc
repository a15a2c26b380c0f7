// What a name stands for. In order: an argument, a column, a `def`, a field, a `param`, an enum's member.
#include <fmt/core.h>

#include "base/ascii.h"
#include "lang/bind/flow_records.h"
#include "lang/bind/names.h"
#include "lang/bind/terms.h"
#include "lang/bind/trackers.h"
#include "lang/declared/fields.h"
#include "lang/errors/names.h"
#include "plan/resolve.h"

namespace tq {
namespace {

using NameForm = Declaration::Form;

std::optional<Closure> find_argument(const std::string& name, const Env& env) {
  if (!env.macro) return std::nullopt;
  const std::vector<Name>& parameters = env.macro->declaration->parameters;
  const auto found = std::ranges::find(parameters, name, &Name::text);
  if (found == parameters.end()) return std::nullopt;
  Env caller = env;
  caller.macro = env.macro->caller;
  return Closure{env.macro->args[found - parameters.begin()].get(), caller};
}

const Declaration* find_definition(const std::string& name, NameForm form, const Env& env) {
  return env.built_in ? nullptr : env.program->find(name, form);
}

Expr find_whole_column(const std::string& name, const Stream& stream) {
  if (const Expr value = find_value(stream.columns, name)) return value;
  if (name == "ts") return stream.ts;
  for (size_t i = stream.scopes.size(); i-- > 0;) {
    if (const Expr value = find_value(stream.scopes[i].columns, name)) return value;
  }
  return find_value(stream.unprinted, name);
}

// The rows of `conns` hold the parts of its key.
Expr find_connection_flow(const Env& env) {
  Exprs parts;
  for (const char* name : {"client", "client_port", "server", "server_port", "proto"}) {
    if (!parts.emplace_back(find_whole_column(name, *env.stream))) return nullptr;
  }
  return resolve_call(env.pool(), "_flow_between", parts);
}

Expr find_column(const std::string& name, Span span, const Env& env) {
  if (!env.stream) return env.layout ? find_own_member(name, env) : nullptr;
  if (const Expr value = find_whole_column(name, *env.stream)) return value;
  if (name == "flow" && !env.stream->packet) return find_connection_flow(env);
  for (size_t dot = name.find('.'); dot != std::string::npos; dot = name.find('.', dot + 1)) {
    const std::string owner = name.substr(0, dot);
    const std::string rest = name.substr(dot + 1);
    for (const JoinedSide& side : env.stream->joined) {
      if (side.name != owner) continue;
      if (const Expr value = find_value(side.stream->columns, rest)) return export_from_join(side, value, name, env);
      Stream second = *side.stream;
      if (const Expr value = find_in_record(rest, span, env.reading(second))) {
        return export_from_join(side, value, name, env);
      }
    }
    if (const Expr record = find_whole_column(owner, *env.stream)) {
      if (const Expr value = find_record_member(record, rest, env)) return value;
    }
  }
  return nullptr;
}

Expr find_field(const std::string& name, Span span, const Env& env) {
  const Expr packet = env.stream ? env.stream->packet : env.packet;
  if (name == "_packet" && env.layout) return packet;
  return packet ? find_packet_field(name, packet, span, env) : nullptr;
}

// Whether the field's protocol is read only from what a parser makes, as HTTP/2 is.
bool is_of_made_messages(const std::string& name, Expr packet, const Env& env) {
  bool is_made = false;
  if (const Expr presence = find_yielding_field(name.substr(0, name.find('.')), packet, env))
    visit_parts(presence, [&](Expr part) { return !(is_made |= part->is_call("_made_message")); });
  return is_made;
}

// What `conns` and `messages` add, and the fields of a connection. These came after a release, so they are looked up
// last, and take no name that a query already used.
Expr find_implied(const std::string& name, Span span, const Env& env) {
  if (const Expr value = env.stream ? find_value(env.stream->implied, name) : nullptr) return value;
  const Expr packet = env.stream ? env.stream->packet : env.packet;
  if (const Expr value = packet ? find_connection_field(name, packet, env) : nullptr) return value;
  if (const Expr value = packet ? find_yielding_field(name, packet, env) : nullptr) {
    if (packet == env.compilation().source_packet() && !env.layout && is_of_made_messages(name, packet, env)) {
      env.compilation().warn(span, quoted(name) + " is of messages, and no packet has it",
                             "start the query with `messages`, or give --before messages");
    }
    return value;
  }
  if (const Expr value = find_flow_element_field(name, env)) return value;
  if (const std::string current = current_name(name, env); current != name) return find_field(current, span, env);
  return find_request_field(name, span, env);
}

Expr enum_member(Type type, const std::string& name, const Env& env) {
  const EnumMember* member = type && type->kind == Kind::Enum ? type->member_named(name) : nullptr;
  return member ? env.pool().constant(Value::of(type, member->value)) : nullptr;
}

// `BUY`, `Side.BUY` or `TCP`, with no enum to compare it with.
Expr find_enum_member(const std::string& name, Type expected, const Env& env) {
  if (const size_t dot = name.find('.'); dot != std::string::npos) {
    return enum_member(find_enum(name.substr(0, dot), env), name.substr(dot + 1), env);
  }
  for (const std::string& owner : env.program->names_of(NameForm::Enum)) {
    const Type type = find_enum(owner, env);
    if (std::ranges::count(type->members, name, &EnumMember::name)) return enum_member(type, name, env);
  }
  const Type protocols = find_enum("IpProto", env);
  return std::ranges::count(protocols->members, name, &EnumMember::name) &&
                 (!expected || expected->kind == Kind::String)
             ? enum_member(protocols, name, env)
             : nullptr;
}

void warn_if_hiding(const Term& term, Expr column, const Env& env) {
  const std::string& name = term.head.text;
  if (find_definition(name, NameForm::Param, env)) {
    env.compilation().warn(
        term.span, fmt::format("the {} {} hides the param of that name", column ? "column" : "field", quoted(name)),
        column ? "rename one of them" : "rename the param");
  } else if (column && env.stream && env.stream->packet && find_value(env.stream->columns, name)) {
    const Expr field = find_field(name, term.span, env);
    if (field && field != column) {
      env.compilation().warn(term.span, "the column " + quoted(name) + " hides the packet field of that name",
                             "rename the column to read both");
    }
  }
}

Expr expand(const Declaration& declaration, const Term& use, const Env& env, Type expected) {
  const Macro macro = enter_macro(declaration, {}, use.span, env);
  Env inner = declaration.form == NameForm::Param && !is_condition_param(declaration) ? env.without_record() : env;
  inner.macro = &macro;
  return bind_term(*env.program->value_of(declaration), inner, expected);
}

std::string collapse_blanks(std::string_view text) {
  std::string collapsed;
  for (const char c : text) {
    const bool is_blank = c == ' ' || c == '\n' || c == '\t' || c == '\r';
    if (!is_blank || !collapsed.ends_with(' ')) collapsed += is_blank ? ' ' : c;
  }
  return collapsed;
}

const Term& look_through_arguments(const Term& term, const Env& env) {
  const auto argument = term.form == Term::Form::Name ? find_argument(term.head.text, env) : std::nullopt;
  return argument ? look_through_arguments(*argument->term, argument->env) : term;
}

}  // namespace

Expr export_from_join(const JoinedSide& side, Expr value, const std::string& name, const Env& env) {
  Expr& output = (*side.outputs)[value];
  if (output) return output;
  side.join->inputs[1].args.push_back(value);
  output = side.join->outputs.emplace_back(env.pool().column_like(value, name));
  env.compilation().copy_unit(value, output);
  return output;
}

Expr find_in_record(const std::string& name, Span span, const Env& env) {
  const Expr column = find_column(name, span, env);
  if (column) return column;
  const Expr field = find_field(name, span, env);
  return field ? field : find_implied(name, span, env);
}

Expr find_in_table_of_any_case(const std::string& name, const Env& env) {
  const auto find_in = [](const Stream& table, const std::string& wanted) -> Expr {
    const auto matches = [lower = lower_case(wanted)](const NamedValue& column) {
      return lower_case(column.name) == lower;
    };
    const bool is_found = (table.is_table || table.is_from_file) && std::ranges::count_if(table.columns, matches) == 1;
    return is_found ? std::ranges::find_if(table.columns, matches)->value : nullptr;
  };
  if (!env.stream) return nullptr;
  for (const JoinedSide& side : env.stream->joined) {
    const Expr value =
        name.starts_with(side.name + ".") ? find_in(*side.stream, name.substr(side.name.size() + 1)) : nullptr;
    if (value) return export_from_join(side, value, name, env);
  }
  return find_in(*env.stream, name);
}

bool is_defined(const std::string& name, const Env& env) {
  return find_argument(name, env) || find_definition(name, NameForm::Def, env) ||
         find_definition(name, NameForm::Param, env) || (env.stream && find_whole_column(name, *env.stream));
}

bool is_unknown_word(const Term& term, const Env& env) {
  const auto [peeled, where] = peel(term, env);
  return peeled->form == Term::Form::Name && !is_defined(peeled->head.text, where) &&
         !find_in_record(peeled->head.text, peeled->span, where);
}

std::string current_name(const std::string& name, const Env& env) {
  const std::string owner = name.substr(0, name.find('.'));
  if ((owner != "ssl" && owner != "bootp") || env.program->find_type(owner)) return name;
  return (owner == "ssl" ? "tls" : "dhcp") + name.substr(owner.size());
}

Closure peel(const Term& term, const Env& env) {
  Closure closure{&term, env};
  // Definitions that name one another in a circle are left for bind_term() to report.
  for (int steps = 0; steps < 64 && closure.term->form == Term::Form::Name; ++steps) {
    const std::string& name = closure.term->head.text;
    if (const auto argument = find_argument(name, closure.env)) {
      closure = *argument;
      continue;
    }
    const Declaration* declaration = find_definition(name, NameForm::Param, closure.env);
    const Declaration* definition = find_definition(name, NameForm::Def, closure.env);
    if (definition && definition->parameters.empty() && definition->value->form == Term::Form::List &&
        std::ranges::all_of(definition->value->args,
                            [](const TermPtr& arg) { return arg->form != Term::Form::Name; })) {
      declaration = definition;
    }
    if (!declaration || find_in_record(name, closure.term->span, closure.env)) break;
    closure.term = env.program->value_of(*declaration).get();
    closure.env.macro = nullptr;
  }
  return closure;
}

Expr bind_name(const Term& term, const Env& env, Type expected) {
  const std::string& name = term.head.text;
  if (const auto argument = find_argument(name, env)) return bind_term(*argument->term, argument->env, expected);
  if (env.element && name == "it") return env.element;
  if (const Expr column = find_column(name, term.span, env)) {
    warn_if_hiding(term, column, env);
    return column;
  }
  if (const Declaration* definition = find_definition(name, NameForm::Def, env)) {
    return expand(*definition, term, env, expected);
  }
  const Declaration* param = find_definition(name, NameForm::Param, env);
  if (const Expr member = param ? nullptr : enum_member(expected, name, env)) return member;
  if (const Expr field = find_field(name, term.span, env)) {
    warn_if_hiding(term, nullptr, env);
    return field;
  }
  if (param) return expand(*param, term, env, expected);
  if (const Expr sibling = env.siblings ? find_value(*env.siblings, name) : nullptr) return sibling;
  if (const Expr member = env.built_in ? nullptr : find_enum_member(name, expected, env)) return member;
  if (const Expr column = find_in_table_of_any_case(name, env)) return column;
  if (const Expr implied = find_implied(name, term.span, env)) return implied;
  if (expected && expected->kind == Kind::Enum) {
    std::vector<std::string> members;
    for (const EnumMember& member : expected->members) members.push_back(member.name);
    const std::vector<std::string> examples(members.begin(),
                                            members.begin() + std::min<ptrdiff_t>(4, std::ssize(members)));
    fail(term.span, fmt::format("{} is no field, and no member of {}", quoted(name), expected->name),
         suggest(name, members, "write a number, or a name such as " + quoted_list(examples)));
  }
  if (name.ends_with(".*"))
    fail(term.span, quoted(name) + " stands for many fields", "write " + quoted("select " + name));
  fail_unknown_name({current_name(name, env), term.span}, env);
}

std::string default_name(const Term& term, const Env& env) {
  const Term& actual = look_through_arguments(term, env);
  if (actual.form == Term::Form::Name) return actual.head.text;
  if (actual.form == Term::Form::Call && !find_aggregates(actual.head.text).empty()) {
    if (actual.args.empty()) return actual.head.text;
    const Term& field = look_through_arguments(*actual.args[0], env);
    if (field.form == Term::Form::Name) {
      std::string name = actual.head.text + "_" + field.head.text;
      std::ranges::replace(name, '.', '_');
      return name;
    }
  }
  return collapse_blanks(actual.span.text());
}

}  // namespace tq
