// Where each field of a layout lies.
#include "lang/bind/terms.h"
#include "lang/declared/layout.h"
#include "plan/resolve.h"

namespace tq {
namespace {

constexpr int64_t kLargestOffset = int64_t{1} << 32;

Offset whole_bytes(Offset offset) {
  offset.bits = round_up(offset.bits, 8);
  return offset;
}

bool takes_room(const Member& member) { return !member.value && !find_item(member.clauses, "from"); }

}  // namespace

Expr Layout::payload() {
  const std::vector<Member>& members = type.declaration->members;
  const auto is_payload = [](const Member& each) { return each.name.text == "_payload"; };
  const auto found = std::ranges::find_if(members, is_payload);
  if (found != members.end()) return bind(found - members.begin()).value;
  return bytes_from(whole_bytes(end_before(members.size(), {})));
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
  if (bytes->is_constant()) return {offset.base, offset.bytes, offset.bits + bytes->constant.as<size_t>() * 8};
  // A negative size must not move later fields backwards.
  ExprPool& pool = env.pool();
  const Term place{.span = span};
  if (bytes->bits == 64) {
    bytes = pool.choose(call_function(">=", {bytes, pool.integer(0)}, place, env), bytes, pool.null(bytes->type));
  }
  return {offset.base, offset.bytes ? call_function("+", {offset.bytes, bytes}, place, env) : bytes, offset.bits};
}

Expr Layout::byte_count(const Offset& offset) {
  const Expr fixed = env.pool().integer(static_cast<int64_t>(whole_bytes(offset).bits / 8));
  return offset.bytes ? resolve_call(env.pool(), "+", {offset.bytes, fixed}) : fixed;
}

Expr Layout::padded(Expr size, int64_t alignment) {
  return alignment == 1 ? size : resolve_call(env.pool(), "_padded", {size, env.pool().integer(alignment)});
}

Offset Layout::end_before(size_t index, std::span<const Branch> place) {
  const std::vector<Member>& members = type.declaration->members;
  size_t last = index;
  while (last > 0 && !takes_room(members[last - 1])) --last;
  if (last-- == 0) return {};
  const std::span<const Branch> path = members[last].branches;
  const size_t depth = std::ranges::mismatch(path, place).in1 - path.begin();
  if (depth == path.size()) {
    // Going forwards from the last field that is bound, or names its offset, keeps the recursion shallow.
    size_t first = last;
    while (first > 0 && !slots_[first].value && members[first].clauses.empty() &&
           members[first - 1].branches == members[last].branches)
      --first;
    for (; first < last; ++first) {
      if (takes_room(members[first])) bind(first);
    }
    return bind(last).end;
  }

  // The last field is in another branch, of an `if` or a `switch`. All those start at one place.
  const auto is_in_choice = [&](size_t i) {
    return members[i].branches.size() > depth && members[i].branches[depth].choice == path[depth].choice;
  };
  size_t first = last;
  while (first > 0 && is_in_choice(first - 1)) --first;
  const Offset before = end_before(first, path.first(depth));
  if (depth < place.size() && place[depth].choice == path[depth].choice) return before;
  Expr end = byte_count(before);
  for (size_t i = last + 1; i-- > first;) {
    const std::span<const Branch> own = std::span(members[i].branches).first(depth + 1);
    if (i < last && own.back() == members[i + 1].branches[depth]) continue;
    end = env.pool().choose(bind_condition(*own.back().condition, env), byte_count(end_before(i + 1, own)), end);
  }
  return advanced({}, end, members[last].name.span);
}

Offset Layout::offset_of(size_t index, Expr base) {
  const Member& member = type.declaration->members[index];
  if (const Item* at = find_item(member.clauses, "at")) return advanced({base}, bind_size(*at->value), at->value->span);
  if (const Item* bit = find_item(member.clauses, "bit")) {
    const Expr bits = bind_size(*bit->value);
    if (!bits->is_constant()) fail(bit->value->span, "an offset in bits must be a constant", "`at (EXPR)` is in bytes");
    if (bits->constant.as<size_t>() % 8 && !has_integer_type(member)) {
      fail(bit->value->span, "only an integer can start inside a byte");
    }
    return {base, nullptr, bits->constant.as<size_t>()};
  }
  if (base) return {base};
  const Offset end = end_before(index, member.branches);
  return member.type.text == "bits" ? end : whole_bytes(end);
}

Expr Layout::bytes_from(const Offset& offset) {
  Expr bytes = offset.base ? offset.base : start;
  for (const Expr skipped :
       {offset.bytes, offset.bits ? env.pool().integer(static_cast<int64_t>(offset.bits / 8)) : nullptr}) {
    if (skipped) bytes = env.pool().call("skip", {bytes, skipped}, skip_wire_bytes());
  }
  return bytes;
}

Expr Layout::size() {
  if (const Item* size = find_item(type.declaration->clauses, "size")) return bind_size(*size->value);
  return byte_count(end_before(type.declaration->members.size(), {}));
}

int64_t Layout::alignment() const {
  const Item* align = find_item(type.declaration->clauses, "align");
  return align ? bind_count(*align->value, env) : 1;
}

}  // namespace tq
