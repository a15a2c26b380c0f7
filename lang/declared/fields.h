// The fields of declared types, the built-in protocols among them.
#pragma once

#include "lang/bind/env.h"

namespace tq {

Expr find_packet_field(const std::string& name, Expr packet, Span span, const Env& env);
// A field of a protocol that yields to any other meaning of its name. find_packet_field() leaves those out.
Expr find_yielding_field(const std::string& name, Expr packet, const Env& env);
Expr built_in_field(const std::string& name, Expr packet, Span span, const Env& env);
// From the protocol's header on, where it applies; null if no type has that name.
Expr find_protocol_bytes(const std::string& name, Expr packet, const Env& env);
// `service` and the other short fields that a user's names come before.
Expr find_connection_field(const std::string& name, Expr packet, const Env& env);
// A member of the type being declared, or of its ancestors.
Expr find_own_member(const std::string& name, const Env& env);
// A member of `value`, if that is a record of a declared type or a list of them.
Expr find_record_member(Expr value, const std::string& name, const Env& env);
Type find_enum(const std::string& name, const Env& env);
// With those of its ancestors; none that is hidden.
std::vector<std::string> member_names(DeclaredType type, const Env& env);
// Where the type says that an inner packet starts, null where it does not apply; and that packet's link type.
struct InnerExprs {
  Expr bytes;
  Expr link_type;
};
std::optional<InnerExprs> inner_frame_of(DeclaredType type, Expr packet, const Env& env);
// The packet; and, if the program declares or decodes any tunnel, the InnerExprs of the first that applies.
Exprs decap_args(Expr packet, const Env& env);
void check_type(const Declaration& type, const Env& env);

// In records.cc.
RecordFormat bind_record_format(DeclaredType type, const Env& env);

}  // namespace tq
