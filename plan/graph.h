// The operator graph: the one form that the binder, the optimizer and the executor share.
//
// An operator adds columns (its `outputs`) to those of its first input, which pass through under the same identity.
// Anything else is an expression over columns, so projections and muxes need no operator. Scopes are key columns: an
// operator keeps its state by `keys` and by the id of the innermost open `window`. A window's id column also tags the
// marks that say when each window closes.
#pragma once

#include <memory>
#include <variant>

#include "plan/expr.h"
#include "plan/outline.h"
#include "records/lookup_table.h"
#include "types/aggregate.h"
#include "types/rewriter.h"
#include "types/tracker.h"

namespace tq {

// Outputs: the packet.
struct SourceSpec {
  bool operator==(const SourceSpec&) const = default;
};

// Outputs: the table's columns.
struct TableSpec {
  std::shared_ptr<const LookupTable> table;
  bool operator==(const TableSpec&) const = default;
};

// Args: the condition.
struct FilterSpec {
  bool adaptive = false;  // its terms may be reordered as it runs
  bool operator==(const FilterSpec&) const = default;
};

// Each output is the arg of the same number. It costs nothing, but decides which values later operators carry.
struct ComputeSpec {
  bool operator==(const ComputeSpec&) const = default;
};

// The outputs of every window operator start with these. kHold is a tag and has no cells: its marks give the clock at
// which the oldest open window began, so that operators that go by `ts` can wait for its row.
enum WindowOutput : uint8_t { kWindowId, kWindowTs, kHold };

// Fixed and stepped windows of time.
struct TimeWindowSpec {
  int64_t size = 0;
  int64_t step = 0;
  int64_t wait = 0;  // from a window's end until it closes; kForever for the end of input
  bool fill = false;
  bool local = false;    // aligned to the graph's time zone
  bool is_pane = false;  // it closes as soon as a record falls outside it; see optimizer/passes/cut_panes.cc
  bool operator==(const TimeWindowSpec&) const = default;
};

// Windows of a substream that end on a count, a timer or a condition; 0 means no such limit.
enum SessionArg : uint8_t { kFrom, kUntil };
enum ConnArg : uint8_t { kSrc, kDst, kProto, kSport, kDport, kTcpFlags, kTcpSeq, kTcpLen, kSegmentStart };
enum ConnOutput : uint8_t {
  kConnProto = kHold + 1,
  kClient,
  kClientPort,
  kServer,
  kServerPort,
  kFromClient,
  kRetransmission,
  kClientPayload,
  kServerPayload,
  kClientMissed,
  kServerMissed,
};
struct SessionSpec {
  int64_t rows = 0;
  int64_t idle = 0;
  int64_t max = 0;
  bool connections = false;  // args are ConnArgs instead of SessionArgs, and ConnOutputs follow
  bool operator==(const SessionSpec&) const = default;
};

// The extent of a moving window: one of the two.
struct Extent {
  int64_t rows = 0;
  int64_t time = 0;
  bool operator==(const Extent&) const = default;
};

// At each record, repeats the records of the window that ends there.
struct MovingWindowSpec {
  Extent extent;
  bool operator==(const MovingWindowSpec&) const = default;
};

// At each record, the aggregates of the window that ends there. Args: whether the record counts.
struct MovingAggregateSpec {
  Extent extent;
  bool operator==(const MovingAggregateSpec&) const = default;
};

// At each record, the aggregates of its substream so far.
struct RunningSpec {
  int64_t stop_after = -1;  // if not negative, the stream ends after so many records
  bool operator==(const RunningSpec&) const = default;
};

// A row for each group, when its window closes. Outputs: the keys. Other columns keep the first record's value.
struct AggregateSpec {
  bool emits_empty = false;    // a row for an empty window, or for empty input
  bool window_runs = false;    // the records of a window mostly come together
  bool gives_states = false;   // each aggregate's output is its saved state, as bytes
  bool merges_states = false;  // each aggregate's one argument is a saved state
  bool operator==(const AggregateSpec&) const = default;
};

// Sorts each group when its window closes. Args: the sort keys.
struct OrderSpec {
  std::vector<bool> descending;
  int64_t limit = -1;
  bool operator==(const OrderSpec&) const = default;
};

// Args: the list. Outputs: the element.
struct UnnestSpec {
  bool operator==(const UnnestSpec&) const = default;
};

// Args and outputs: the packet.
struct RewriteSpec {
  const RewriterKind* kind = nullptr;
  bool operator==(const RewriteSpec&) const = default;
};

// Merges its inputs in order of arrival. Each output is the arg of the same number; nothing passes through.
struct UnionSpec {
  bool operator==(const UnionSpec&) const = default;
};

enum class JoinKind : uint8_t { Inner, Left, Semi, Anti };
enum class JoinRange : uint8_t { LastRows, LastTime, Next, Within, All, Table };

// The inputs' keys must be equal, and the node's condition must hold. Each output is the second input's arg of the
// same number.
struct JoinSpec {
  JoinKind kind = JoinKind::Inner;
  JoinRange range = JoinRange::All;
  int64_t size = 0;  // rows or nanoseconds
  bool one = false;
  bool by_prefix = false;    // the last keys are an address and a net that must contain it
  int64_t shift = 0;         // how long, by the clock, the first input waits for the second
  int64_t second_shift = 0;  // the other way round
  int64_t lag = 0;           // how far the first input's `ts` can trail its clock
  bool operator==(const JoinSpec&) const = default;
};

// Args: the columns that the result's sink gets.
struct ResultSpec {
  size_t index = 0;  // in the outline
  bool operator==(const ResultSpec&) const = default;
};

// Fingerprints hold a kind's number, so a new one goes last.
// Args: the packet, then any that the kind takes. Outputs: the kind's. The last key is the tracker's own.
struct TrackSpec {
  const TrackerKind* kind = nullptr;
  std::vector<std::string> protocols;  // to which it is limited; empty for all
  DeclaredProtocols declared;
  bool operator==(const TrackSpec&) const = default;
};

using Spec = std::variant<SourceSpec, TableSpec, FilterSpec, ComputeSpec, TimeWindowSpec, SessionSpec, MovingWindowSpec,
                          MovingAggregateSpec, RunningSpec, AggregateSpec, OrderSpec, UnnestSpec, RewriteSpec,
                          UnionSpec, JoinSpec, ResultSpec, TrackSpec>;

struct Node;

// An input, and what the operator reads from it.
struct Port {
  Node* node = nullptr;
  Expr window = nullptr;
  Exprs keys;
  Exprs args;
  Expr ts = nullptr;
  Exprs holds;  // tags, as kHold
  bool operator==(const Port&) const = default;
};

struct AggregateCall {
  std::string name;
  AggregateOverload overload;
  Exprs args;
  Expr condition = nullptr;
  Expr output = nullptr;
};

struct Node {
  Spec spec;
  std::vector<Port> inputs;
  Exprs outputs;
  std::vector<AggregateCall> aggregates;  // over the first input
  Expr condition = nullptr;               // of a join, over the first input's columns and the outputs
  Expr hold = nullptr;  // of a join or a union: the tag of its inputs' holds; of a tracker, of its own
  std::string label;    // the operator and its place in the query, for messages

  template <class S>
  S* as() {
    return std::get_if<S>(&spec);
  }
  template <class S>
  const S* as() const {
    return std::get_if<S>(&spec);
  }
  template <class... S>
  bool is() const {
    return (std::holds_alternative<S>(spec) || ...);
  }
  Port& input() { return inputs[0]; }
  const Port& input() const { return inputs[0]; }

  // Every column that it adds.
  Exprs added_columns() const;
  // Visits each expression that is evaluated over input `port`. Tags are not among them.
  void for_each_read(size_t port, const std::function<void(Expr&)>& visitor);
  // Replaces parts of everything that it reads, tags included.
  void substitute(ExprPool& pool, ExprMap& replacements);
};

// Operators of which each thread can have a copy, that gets a partition of the rows.
struct Division {
  std::vector<const Node*> nodes;    // each follows its input; a session stands for its tail too
  std::vector<const Node*> members;  // the same, with the tails
  Exprs keys;              // over the first one's input; if there are none, it is a window, and its windows are divided
  bool is_costly = false;  // it does much more for each row than to update a table
  bool is_inner = false;   // it reads another operator, and not just the source's region, so its rows must be copied
  bool is_dense = true;    // it gets about as many rows as the source has
};

struct Graph {
  ExprPool exprs;
  std::vector<std::unique_ptr<Node>> nodes;  // after tidy(), each follows its inputs
  Node* source = nullptr;
  Expr packet_time = nullptr;  // the `ts` of the source's packets
  Outline outline;
  std::vector<Division> divisions;  // found by the last pass
  int64_t lateness = 0;
  TimeZone zone;

  Node* add(Node node) { return nodes.emplace_back(std::make_unique<Node>(std::move(node))).get(); }
  // Drops the operators that no result needs, and orders the rest.
  void tidy();
};

}  // namespace tq
