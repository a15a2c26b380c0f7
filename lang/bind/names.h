// What a name in a term stands for.
#pragma once

#include "lang/bind/env.h"

namespace tq {

Expr bind_name(const Term& term, const Env& env, Type expected);
// A column, a key or a field of the current record; null if there is none.
Expr find_in_record(const std::string& name, Span span, const Env& env);
// A table's column whose name differs only in letter case, if there is just one. It is tried after all else.
Expr find_in_table_of_any_case(const std::string& name, const Env& env);
// Whether the name stands for something that the query defined, or for a column.
bool is_defined(const std::string& name, const Env& env);
// Whether the term is a name that can only be an enum's member.
bool is_unknown_word(const Term& term, const Env& env);
// `tls...` for `ssl...` and `dhcp...` for `bootp...`, unless the query has a type of the old name.
std::string current_name(const std::string& name, const Env& env);
// Looks through the names of arguments and params.
Closure peel(const Term& term, const Env& env);
Expr export_from_join(const JoinedSide& side, Expr value, const std::string& name, const Env& env);
std::string default_name(const Term& term, const Env& env);

}  // namespace tq
