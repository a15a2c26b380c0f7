// A declared type laid over particular bytes: each of its members as an expression. Members are bound on first use.
#pragma once

#include "lang/bind/env.h"
#include "protocols/decode/wire.h"

namespace tq {

// A place in a record: `bits` past a number of bytes that depends on the data, if `bytes` is not null.
struct Offset {
  Expr base = nullptr;  // the bytes from which it counts, if not the record's own
  Expr bytes = nullptr;
  size_t bits = 0;
};

struct Layout {
  // The type as a header of `packet`.
  static Layout& in_packet(DeclaredType type, Expr packet, const Env& env);
  // The type as a record that starts at `bytes`.
  static Layout& over(DeclaredType type, Expr bytes, const Env& env);

  // A member of this type or an ancestor, as if the type applied; null if there is none.
  Expr unguarded_member(const std::string& name);
  // The same, but null where the type does not apply.
  Expr member(const std::string& name);
  // Whether the type applies.
  Expr presence();
  // In bytes: what the type states, or else to the end of the last field.
  Expr size();
  int64_t alignment() const;
  // What the type states after this word, as an int or a condition; null if it does not.
  Expr stated_size(std::string_view word);
  Expr stated_condition(std::string_view word) const;
  // Its `when`, or any `decode` of it; false if there is neither.
  Expr chosen();

  DeclaredType type;
  Env env;
  Layout* parent = nullptr;
  Expr start = nullptr;
  // If the type states its size or its frame, which cut `start` short: the same type over all the bytes from there.
  std::shared_ptr<Layout> uncut;

 private:
  struct Slot {
    bool is_binding = false;
    Expr value = nullptr;
    Offset end;
  };

  const Slot& bind(size_t index);
  void bind_field(size_t index, Slot& slot);
  Expr bind_value(const Member& member, const Offset& at, Offset& end);
  Expr bind_scalar(const Member& member, WireField field, const Offset& at, Offset& end);
  Expr bind_record(DeclaredType inner, Span span, const Offset& at, Offset& end);
  Expr bind_repeated(const Member& member, const Offset& at, Offset& end);
  Expr bind_packed_list(const Member& member, const WireField& field, const Offset& at, Offset& end);
  Expr decoded(const Member& member, Expr value) const;
  // The function that reads the member, if its type is one that finds its own size.
  std::optional<std::string> self_sized_type(const Member& member) const;
  void cut_to_size();

  Offset offset_of(size_t index, Expr base);
  // The end of the members before `index`, for a member that stands in the branches `place`.
  Offset end_before(size_t index, std::span<const Branch> place);
  Offset advanced(const Offset& offset, Expr bytes, Span span);
  Expr byte_count(const Offset& offset);
  Expr padded(Expr size, int64_t alignment);
  Expr bytes_from(const Offset& offset);
  Expr bind_size(const Term& term);
  Expr payload();
  Expr guard();

  std::map<size_t, Slot> slots_;
  Expr guard_ = nullptr;
  bool is_binding_guard_ = false;
};

// The Layers flag of the header that `value` is, or is a field of; 0 if there is none.
uint8_t layer_of(Expr value);
// Whether the member's type is an integer, which need not start on a byte.
bool has_integer_type(const Member& member);
// The wire form of a member whose type is basic or an extension; nothing if its type is neither.
std::optional<WireField> wire_field_of(const Member& member, const Env& env);
// The declared type that the member's type names, if any.
DeclaredType record_type_named(const Member& member, const Env& env);
// A name for the type's records, that no other type's have.
std::string type_tag(DeclaredType type);
// Whether a size or a count is `..`.
bool is_to_the_end(const TermPtr& size);
std::vector<uint16_t> ports_of(DeclaredType type, const Env& env);
// What `messages` marks the type's messages with.
uint32_t message_tag(DeclaredType type);
// Applies a member's `as` to its value.
Expr apply_as(const Member& member, Expr value, const Env& env);
[[noreturn]] void fail_field_type(const Member& member, const Env& env);
// `value`, an expression over Compilation::any_record(), for each of `records`.
Expr map_over(Expr records, Expr value, const Env& env);

}  // namespace tq
