// Where each field of a layout lies, and how its bytes are read.
#include <fmt/core.h>

#include "lang/bind/terms.h"
#include "lang/declared/layout.h"
#include "plan/elements.h"
#include "plan/resolve.h"

namespace tq {
namespace {

constexpr int64_t kLargestOffset = int64_t{1} << 32;

Offset whole_bytes(Offset offset) {
  offset.bits = round_up(offset.bits, 8);
  return offset;
}

}  // namespace

Expr Layout::payload() {
  const std::vector<Member>& members = type.declaration->members;
  const auto is_payload = [](const Member& each) { return each.name.text == "_payload"; };
  const auto found = std::ranges::find_if(members, is_payload);
  if (found != members.end()) return bind(found - members.begin()).value;
  return bytes_from(whole_bytes(end_before(members.size())));
}

Expr Layout::bind_size(const Term& term) {
  const Expr value = bind_term(term, env);
  const Expr size = value->type->kind == Kind::Float ? nullptr : convert(env.pool(), value, type_of(Kind::Int));
  if (!size) fail(term.span, "a size or an offset must be an int, but this is of type " + value->type->name);
  if (size->is_constant() && (size->is_null() || size->constant.as<uint64_t>() > kLargestOffset)) {
    fail(term.span, "this size or offset is out of range");
  }
  return size;
}

Offset Layout::advanced(const Offset& offset, Expr bytes, Span span) {
  if (bytes->is_constant()) return {offset.bytes, offset.bits + bytes->constant.as<size_t>() * 8};
  // A negative size must not move later fields backwards.
  ExprPool& pool = env.pool();
  const Term place{.span = span};
  if (bytes->bits == 64) {
    bytes = pool.choose(call_function(">=", {bytes, pool.integer(0)}, place, env), bytes, pool.null(bytes->type));
  }
  return {offset.bytes ? call_function("+", {offset.bytes, bytes}, place, env) : bytes, offset.bits};
}

Offset Layout::end_before(size_t index) {
  const std::vector<Member>& members = type.declaration->members;
  // Going forwards from the last field that names its offset keeps the recursion shallow.
  size_t first = index;
  while (first > 0 && !slots_[first - 1].value && !find_item(members[first - 1].clauses, "at") &&
         !find_item(members[first - 1].clauses, "bit")) {
    --first;
  }
  while (first > 0 && members[--first].value) {
  }
  Offset end;
  for (size_t i = first; i < index; ++i) {
    if (!members[i].value) end = bind(i).end;
  }
  return end;
}

Offset Layout::offset_of(size_t index) {
  const Member& member = type.declaration->members[index];
  if (const Item* at = find_item(member.clauses, "at")) return advanced({}, bind_size(*at->value), at->value->span);
  if (const Item* bit = find_item(member.clauses, "bit")) {
    const Expr bits = bind_size(*bit->value);
    if (!bits->is_constant()) fail(bit->value->span, "an offset in bits must be a constant", "`at (EXPR)` is in bytes");
    if (bits->constant.as<size_t>() % 8 && !has_integer_type(member)) {
      fail(bit->value->span, "only an integer can start inside a byte");
    }
    return {nullptr, bits->constant.as<size_t>()};
  }
  return member.type.text == "bits" ? end_before(index) : whole_bytes(end_before(index));
}

Expr Layout::bytes_from(const Offset& offset) {
  Expr bytes = start;
  for (const Expr skipped :
       {offset.bytes, offset.bits ? env.pool().integer(static_cast<int64_t>(offset.bits / 8)) : nullptr}) {
    if (skipped) bytes = env.pool().call("skip", {bytes, skipped}, skip_wire_bytes());
  }
  return bytes;
}

Expr Layout::size() {
  const Offset end = whole_bytes(end_before(type.declaration->members.size()));
  const Expr fixed = env.pool().integer(static_cast<int64_t>(end.bits / 8));
  return end.bytes ? resolve_call(env.pool(), "+", {end.bytes, fixed}) : fixed;
}

Expr Layout::bind_scalar(const Member& member, WireField field, const Offset& at, Offset& end) {
  field.bit_offset = at.bits;
  Exprs args = {bytes_from({at.bytes, 0})};
  if (field.is_sized_by_argument()) args.push_back(bind_size(*member.size));
  end = field.is_sized_by_argument() ? advanced(at, args[1], member.size->span)
                                     : Offset{at.bytes, at.bits + field.bit_width};
  if (const uint8_t flag = field.fits_header() ? layer_of(args[0]) : 0) {
    return apply_as(
        member, env.pool().call(start->name + "." + field.name(), start->args, read_header_field(field, flag)), env);
  }
  return apply_as(member, env.pool().call(field.name(), args, read_wire_field(field)), env);
}

Expr Layout::bind_repeated(const Member& member, const Offset& at, Offset& end) {
  ExprPool& pool = env.pool();
  const Term& place = *member.count;
  const Expr count = bind_size(place);
  const std::optional<WireField> field = wire_field_of(member, env);
  if (field && (field->bit_width % 8 || at.bits % 8)) {
    const Expr width = pool.integer(static_cast<int64_t>(field->bit_width));
    const Expr bits = call_function("*", {count, width}, place, env);
    const Expr padded = call_function("+", {bits, pool.integer(static_cast<int64_t>(at.bits % 8 + 7))}, place, env);
    end = bits->is_constant() ? Offset{at.bytes, at.bits + bits->constant.as<size_t>()}
                              : advanced({at.bytes, at.bits / 8 * 8},
                                         call_function("//", {padded, pool.integer(8)}, place, env), place.span);
    const Expr list = pool.call("split_" + field->name() + std::to_string(at.bits), {bytes_from({at.bytes, 0}), count},
                                split_bits(at.bits, field->bit_width));
    return apply_as(member, list, env);
  }
  const Expr record = env.compilation().any_record();
  const DeclaredType inner = field ? DeclaredType() : env.program->find_type(member.type.text, env.built_in);
  if (!field && !inner) fail_field_type(member, env);
  const Expr size = !field                          ? over(inner, record, env).size()
                    : field->is_sized_by_argument() ? bind_size(*member.size)
                                                    : pool.integer(static_cast<int64_t>(field->bit_width / 8));
  if (field && !size->is_constant()) fail(member.size->span, "the size of a repeated field must be a constant");
  const Expr records =
      pool.call(fmt::format("split_{}", size->id), {bytes_from(at), count}, split_records(record, size));
  end = advanced(at,
                 size->is_constant() ? call_function("*", {count, size}, place, env)
                                     : pool.call("total_size", {records}, total_size()),
                 place.span);
  if (!field) {
    // The cast keeps two types of one size apart.
    const Expr typed = pool.call(member.type.text, {records}, map_records(record, record));
    env.program->set_record_type(typed, inner);
    return typed;
  }
  const Exprs args = field->is_sized_by_argument() ? Exprs{record, size} : Exprs{record};
  return map_over(records, apply_as(member, pool.call(field->name(), args, read_wire_field(*field)), env), env);
}

void Layout::bind_field(size_t index, Slot& slot) {
  const Member& member = type.declaration->members[index];
  const Offset at = offset_of(index);
  if (member.count) {
    slot.value = bind_repeated(member, at, slot.end);
  } else if (const std::optional<WireField> field = wire_field_of(member, env)) {
    slot.value = bind_scalar(member, *field, at, slot.end);
  } else if (const DeclaredType inner = env.program->find_type(member.type.text, env.built_in)) {
    const Expr size = over(inner, env.compilation().any_record(), env).size();
    const Expr bytes = bytes_from(at);
    ExprMap placed = {{env.compilation().any_record(), bytes}};
    const Expr placed_size = env.pool().substitute(size, placed);
    const WireField whole{.encoding = Encoding::Bytes, .type = type_of(Kind::Bytes)};
    slot.end = advanced(at, placed_size, member.type.span);
    slot.value = env.pool().call(member.type.text, {bytes, placed_size}, read_wire_field(whole));
    env.program->set_record_type(slot.value, inner);
  } else {
    fail_field_type(member, env);
  }
}

}  // namespace tq
