// What the binder knows of a stream at one point of a pipeline.
#pragma once

#include <optional>

#include "lang/bind/named_values.h"
#include "lang/syntax/syntax.h"
#include "plan/graph.h"

namespace tq {

// How a stream's `ts` relates to the clock at which its records arrive, late packets aside.
struct Timing {
  int64_t lag = 0;    // the most that `ts` trails the clock, or the earliest of `holds`; kForever if there is no limit
  int64_t lead = 0;   // the least that it trails the clock
  int64_t delay = 0;  // of that, the time spent waiting for stragglers
  int64_t grain = 1;  // `ts` is a multiple of this
  Exprs holds;

  // The records arrive `shift` later.
  void postpone(int64_t shift);
};

// One demux key, or one window.
struct Scope {
  NamedValues columns;  // what it adds to the rows of an `agg`
  Expr key = nullptr;
  Expr window = nullptr;
  Span span;
  Timing timing;               // of rows that a window emits when it closes
  bool per_substream = false;  // a window's id tells the keys opened before it
  bool fill = false;
  std::optional<TimeWindowSpec> fills_gaps;  // in place of that, within other scopes; see fill.h
  size_t callers = 0;                        // how many queries that are used as operators have begun inside it
  bool awaits_agg = false;                   // a moving window
};

struct Stream;

// The second input of a join. Its values become the join's outputs as they are named.
struct JoinedSide {
  std::string name;
  Node* join = nullptr;
  std::shared_ptr<const Stream> stream;
  std::shared_ptr<ExprMap> outputs = std::make_shared<ExprMap>();  // of the join, by the value that each gives
};

struct Stream {
  Node* node = nullptr;
  size_t length = 0;  // operators since the source
  NamedValues columns;
  NamedValues unprinted;  // readable, but left out of a result
  NamedValues implied;    // the same, but only for a name that means nothing else
  std::vector<JoinedSide> joined;
  std::vector<Scope> scopes;
  Expr packet = nullptr;
  Expr request = nullptr;  // after `messages`: the packet of a response's request
  Expr ts = nullptr;
  Expr identity = nullptr;  // the number of the packet that each record stands for, if it does
  Timing timing;
  // After an `agg`: no two rows are in the same substream of all these scopes, given by key or window.
  std::optional<Exprs> one_row_in;
  bool is_table = false;
  bool is_from_file = false;  // its columns are those of a file of rows
  std::optional<Name> written_to;
  std::pair<int64_t, const Node*> fitted;  // the step that `fit` gave, which holds while that is the last operator

  const Scope* innermost_window() const;
  // Reads from this stream, keeping state by its open scopes.
  Port scoped_port() const;
  // The same for a window operator whose windows are common to all substreams.
  Port window_port() const;
  void close_innermost_scope();
  void close_scope(size_t index);
  void close_all_scopes();
};

}  // namespace tq
