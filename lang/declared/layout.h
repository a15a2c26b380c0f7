// A declared type laid over particular bytes: each of its members as an expression. Members are bound on first use.
#pragma once

#include "lang/bind/env.h"
#include "protocols/decode/wire.h"

namespace tq {

// A place in a record: `bits` past a number of bytes that depends on the data, if `bytes` is not null.
struct Offset {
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
  // In bytes, to the end of the last field.
  Expr size();

  DeclaredType type;
  Env env;
  Layout* parent = nullptr;
  Expr start = nullptr;

 private:
  struct Slot {
    bool is_binding = false;
    Expr value = nullptr;
    Offset end;
  };

  const Slot& bind(size_t index);
  void bind_field(size_t index, Slot& slot);
  Expr bind_scalar(const Member& member, WireField field, const Offset& at, Offset& end);
  Expr bind_repeated(const Member& member, const Offset& at, Offset& end);
  Offset offset_of(size_t index);
  Offset end_before(size_t index);
  Offset advanced(const Offset& offset, Expr bytes, Span span);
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
// Applies a member's `as` to its value.
Expr apply_as(const Member& member, Expr value, const Env& env);
[[noreturn]] void fail_field_type(const Member& member, const Env& env);
// `value`, an expression over Compilation::any_record(), for each of `records`.
Expr map_over(Expr records, Expr value, const Env& env);

}  // namespace tq
