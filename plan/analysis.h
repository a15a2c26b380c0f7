// Facts about a tidy graph that the optimizer and the executor both need.
#pragma once

#include "plan/traits.h"

namespace tq {

struct Reader {
  Node* node;
  size_t port;
};
using Readers = std::unordered_map<const Node*, std::vector<Reader>>;

// In the graph's order.
Readers readers_of(const Graph& graph);

// What later operators need of each node's rows.
struct Demand {
  ExprSet columns;
  ExprSet closes;  // the ids of the windows whose closing matters
  ExprSet holds;
};
std::unordered_map<const Node*, Demand> demand_of(const Graph& graph);

// The operator, source or table whose rows the port reads through filters and `compute`.
const Node& producer_of(const Port& port);

// The node itself or, if it only adds fields that depend on other packets, the first before it that does more.
const Node& before_field_trackers(const Node& node);

// Of two nodes, the one that has the other's records with more such fields, or the same; null if neither has.
Node* with_more_fields(Node* a, Node* b);

// The operators after a session that keep a little state for each of its windows, if nothing else reads those windows.
// Wherever the session's keys are divided, they go with it. Only the last can be an `agg`.
std::vector<const Node*> tail_of(const Node& node, const Readers& readers);

inline bool is_conns(const Node& node) { return node.is<SessionSpec>() && node.as<SessionSpec>()->connections; }
inline bool is_timed(const Node& node) { return traits_of(node).is_timed; }
inline bool emits_at_end(const Node& node) { return traits_of(node).emits_at_end; }
inline bool can_grow(const Node& node) { return traits_of(node).can_grow; }

// Whether anything reads a header of the source's packets.
bool reads_headers(const Graph& graph);

// Whether `expr` is a function of a packet.
bool is_packet_call(Expr expr);

}  // namespace tq
