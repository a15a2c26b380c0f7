// Declared types as the connection tracker's protocols: their probes, the framing of their streams, and their pairing.
#pragma once

#include "lang/bind/env.h"
#include "protocols/application/parser.h"

namespace tq {

// The types that state their `ports`, a `probe` or a `frame`: the program's own, then the built-in ones. With `only`,
// just those of these names. Each is compiled once.
DeclaredProtocols declared_applications(const Env& env, const std::set<std::string>& only = {});
// Null if the type states none of those.
std::shared_ptr<const ApplicationProtocol> application_of(DeclaredType type, const Env& env);
// `_remembered` or `_peer_remembered` of a type that states `remember`; null for any other name or type.
Expr find_remembered(std::string_view name, DeclaredType type, const Env& env);

}  // namespace tq
