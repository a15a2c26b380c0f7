// Operators that are trackers, and the fields that depend on other packets.
#pragma once

#include "lang/bind/env.h"

namespace tq {

void apply_tracker(const TrackerKind& kind, const Stage& stage, Stream& stream, const Env& env);
// The same for one whose arguments are bound. `args` follow the packet.
void append_tracker(TrackSpec spec, const Name& verb, Stream& stream, const Env& env, const Exprs& args = {});

// Gives the trackers whose `service` is read the protocols that these programs, and the built-in files, declare.
void add_declared_probes(Graph& graph, std::span<const Env> programs);

// `request.FIELD`, after `messages`; null if the stream has no requests, or there is no such field.
Expr find_request_field(const std::string& name, Span span, const Env& env);

// In tracked_fields.cc. While a query is bound, a field that depends on other packets is a call that has no kernel.
bool is_tracked_call(Expr expr);
// Replaces each such call by a column, of an operator that it adds just after the one that makes those packets. The
// graph must be tidy, and is again.
void add_field_trackers(Graph& graph);

}  // namespace tq
