// How the bytes of each kind of field are read.
#include <fmt/core.h>

#include "lang/bind/terms.h"
#include "lang/declared/layout.h"
#include "plan/elements.h"
#include "plan/resolve.h"

namespace tq {
namespace {

// Field types whose size is found by reading them: a function gives the value, and NAME_size the size.
constexpr std::string_view kSelfSizedTypes[] = {"line", "word", "varint", "quicint"};

}  // namespace

bool is_to_the_end(const TermPtr& size) { return size && size->form == Term::Form::Range && size->args.empty(); }

Expr Layout::bind_scalar(const Member& member, WireField field, const Offset& at, Offset& end) {
  ExprPool& pool = env.pool();
  field.bit_offset = at.bits;
  Exprs args = {bytes_from({at.base, at.bytes})};
  if (!field.is_sized_by_argument()) {
    end = {at.base, at.bytes, at.bits + field.bit_width};
  } else if (const Item* until = find_item(member.clauses, "until")) {
    const Expr delimiter = bind_term(*until->value, env);
    const Expr through = call_function("_size_through", {bytes_from(at), delimiter}, *until->value, env);
    args.push_back(resolve_call(pool, "-", {through, resolve_call(pool, "length", {delimiter})}));
    end = advanced(at, through, until->name.span);
  } else {
    args.push_back(is_to_the_end(member.size) ? resolve_call(pool, "length", {bytes_from(at)})
                                              : bind_size(*member.size));
    end = advanced(at, args[1], member.size->span);
  }
  if (const uint8_t flag = field.fits_header() ? layer_of(args[0]) : 0) {
    return apply_as(member,
                    pool.call(args[0]->name + "." + field.name(), args[0]->args, read_header_field(field, flag)), env);
  }
  return decoded(member, pool.call(field.name(), args, read_wire_field(field)));
}

Expr Layout::decoded(const Member& member, Expr value) const {
  if (member.type.text != "utf16") return apply_as(member, value, env);
  const Expr mark = env.pool().constant(
      Value::of(type_of(Kind::String), Bytes::of(find_item(member.clauses, "le") ? "\xff\xfe" : "\xfe\xff")));
  return resolve_call(env.pool(), "utf16",
                      {resolve_call(env.pool(), "concat", {mark, env.pool().retype(value, mark->type)})});
}

Expr Layout::bind_packed_list(const Member& member, const WireField& field, const Offset& at, Offset& end) {
  ExprPool& pool = env.pool();
  const Term& place = *member.count;
  if (is_to_the_end(member.count)) fail(place.span, "a list of bit fields needs a count");
  const Expr count = bind_size(place);
  const Expr bits = call_function("*", {count, pool.integer(static_cast<int64_t>(field.bit_width))}, place, env);
  const Expr padded = call_function("+", {bits, pool.integer(static_cast<int64_t>(at.bits % 8 + 7))}, place, env);
  end = bits->is_constant() ? Offset{at.base, at.bytes, at.bits + bits->constant.as<size_t>()}
                            : advanced({at.base, at.bytes, at.bits / 8 * 8},
                                       call_function("//", {padded, pool.integer(8)}, place, env), place.span);
  const Expr list = pool.call("split_" + field.name() + std::to_string(at.bits),
                              {bytes_from({at.base, at.bytes}), count}, split_bits(at.bits, field.bit_width));
  return apply_as(member, list, env);
}

Expr Layout::bind_repeated(const Member& member, const Offset& at, Offset& end) {
  ExprPool& pool = env.pool();
  const Term& place = *member.count;
  const std::optional<WireField> field = wire_field_of(member, env);
  if (field && (field->bit_width % 8 || at.bits % 8)) return bind_packed_list(member, *field, at, end);
  const Expr record = env.compilation().any_record();
  const DeclaredType inner = field ? DeclaredType() : record_type_named(member, env);
  const std::optional<std::string> self_sized = field || inner ? std::nullopt : self_sized_type(member);
  if (!field && !inner && !self_sized) fail_field_type(member, env);
  if (field && field->is_sized_by_argument() && (!member.size || is_to_the_end(member.size)))
    fail(member.type.span, "the size of a repeated field must be a constant", "repeat a type that holds this field");
  const Expr size = inner                           ? over(inner, record, env).size()
                    : self_sized                    ? resolve_call(pool, *self_sized + "_size", {record})
                    : field->is_sized_by_argument() ? bind_size(*member.size)
                                                    : pool.integer(static_cast<int64_t>(field->bit_width / 8));
  if (field && !size->is_constant()) fail(member.size->span, "the size of a repeated field must be a constant");

  const Item* until = find_item(member.clauses, "until");
  if (until && !inner) fail(until->name.span, "`until` ends a list of records, by a condition on their fields");
  const Repeat repeat{record, size, inner ? over(inner, record, env).alignment() : 1,
                      until ? bind_condition(*until->value, over(inner, record, env).env) : nullptr};
  const Expr count = is_to_the_end(member.count) ? nullptr : bind_size(place);
  const Expr records =
      pool.call(repeat.name(), count ? Exprs{bytes_from(at), count} : Exprs{bytes_from(at)}, split_records(repeat));
  const bool is_regular = count && size->is_constant() && repeat.alignment == 1 && !until;
  end = advanced(at,
                 is_regular
                     ? call_function("*", {count, size}, place, env)
                     : pool.call(repeat.alignment == 1 ? "total_size" : fmt::format("total_size_{}", repeat.alignment),
                                 {records}, total_size(repeat.alignment)),
                 place.span);
  if (inner) {
    // The cast keeps two types of one size apart.
    const Expr typed = pool.call(type_tag(inner), {records}, same_records());
    env.program->set_record_type(typed, inner);
    return typed;
  }
  if (self_sized) return map_over(records, apply_as(member, resolve_call(pool, *self_sized, {record}), env), env);
  const Exprs args = field->is_sized_by_argument() ? Exprs{record, size} : Exprs{record};
  return map_over(records, decoded(member, pool.call(field->name(), args, read_wire_field(*field))), env);
}

std::optional<std::string> Layout::self_sized_type(const Member& member) const {
  if (!std::ranges::count(kSelfSizedTypes, member.type.text)) return std::nullopt;
  if (member.size) fail(member.size->span, quoted(member.type.text) + " finds its own size");
  return "_" + member.type.text;
}

Expr Layout::bind_record(DeclaredType inner, Span span, const Offset& at, Offset& end) {
  ExprPool& pool = env.pool();
  Layout& any = over(inner, env.compilation().any_record(), env);
  const Expr bytes = bytes_from(at);
  ExprMap placed = {{env.compilation().any_record(), bytes}};
  const Expr size = pool.substitute(any.size(), placed);
  end = advanced(at, padded(size, any.alignment()), span);
  const WireField whole{.encoding = Encoding::Bytes, .type = type_of(Kind::Bytes)};
  // A record that states its size still gives the fields that were captured.
  const Expr value = find_item(inner.declaration->clauses, "size")
                         ? pool.call(type_tag(inner), {bytes, size},
                                     *resolve_call(pool, "_at_most", {env.compilation().any_record(), size})->overload)
                         : pool.call(type_tag(inner), {bytes, size}, read_wire_field(whole));
  env.program->set_record_type(value, inner);
  return value;
}

Expr Layout::bind_value(const Member& member, const Offset& at, Offset& end) {
  if (member.count) return bind_repeated(member, at, end);
  if (const std::optional<WireField> field = wire_field_of(member, env)) return bind_scalar(member, *field, at, end);
  if (const DeclaredType inner = record_type_named(member, env)) return bind_record(inner, member.type.span, at, end);
  const std::optional<std::string> function = self_sized_type(member);
  if (!function) fail_field_type(member, env);
  end = advanced(at, resolve_call(env.pool(), *function + "_size", {bytes_from(at)}), member.type.span);
  return apply_as(member, resolve_call(env.pool(), *function, {bytes_from(at)}), env);
}

void Layout::bind_field(size_t index, Slot& slot) {
  const Member& member = type.declaration->members[index];
  ExprPool& pool = env.pool();
  const Item* from = find_item(member.clauses, "from");
  const Expr source = from ? bind_term(*from->value, env) : nullptr;
  const bool is_from_list = source && source->type->kind == Kind::List;
  if (source && (is_from_list ? source->type->element : source->type)->storage != Storage::Bytes)
    fail(from->value->span, "a field comes `from` bytes, or a list of them, but this is of type " + source->type->name);
  const Expr base = is_from_list ? env.compilation().any_record()
                    : source     ? convert(pool, source, type_of(Kind::Bytes))
                                 : nullptr;
  Offset at = offset_of(index, base);
  const Item* within = find_item(member.clauses, "within");
  if (within) {
    const Expr room = bind_size(*within->value);
    slot.end = advanced(at, room, within->value->span);
    at = {resolve_call(pool, "_at_most", {bytes_from(at), room})};
  }
  Offset end;
  slot.value = bind_value(member, at, within ? end : slot.end);
  if (const Item* align = find_item(member.clauses, "align"))
    slot.end = advanced({}, padded(byte_count(slot.end), bind_count(*align->value, env)), align->name.span);
  if (!is_from_list) return;
  if (columns_of(slot.value) != ExprSet{base})
    fail(from->value->span, "a field that comes from each of a list cannot depend on other fields");
  const DeclaredType inner = env.program->record_type_of(slot.value);
  slot.value = map_over(source, slot.value, env);
  env.program->set_record_type(slot.value, inner);
}

}  // namespace tq
