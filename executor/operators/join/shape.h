// What the parts of one join share: its settings, and where each value is in the batches of its two inputs.
#pragma once

#include "executor/runtime/operator.h"
#include "executor/state/row_layout.h"

namespace tq {

struct JoinShape {
  JoinShape(const Node& join, const Demand& demand, const Exprs& carried, bool is_ranked);

  // The schedule adds two columns of ints to each input, after those that are read.
  size_t added(size_t port) const { return reads[port].columns.size(); }
  // Of a row of the first input: how many of the second's records it can meet, and the floor for JoinIndex::expire().
  const int64_t* visible(const Batch& first) const { return first.columns[added(0)].as<int64_t>(); }
  const int64_t* floors(const Batch& first) const { return first.columns[added(0) + 1].as<int64_t>(); }
  // Of a record of the second: the parts of a JoinIndex::Record.
  const int64_t* numbers(const Batch& second) const { return second.columns[added(1)].as<int64_t>(); }
  const int64_t* times(const Batch& second) const { return second.columns[added(1) + 1].as<int64_t>(); }
  std::vector<Type> scheduled_types(size_t port) const;

  const Node& node;
  const JoinSpec spec;
  // It has a partition of the keys, so the events of its first input come numbered, and its own must be.
  const bool is_ranked;
  // Whether the first input waits until the second has ended. If not, records expire.
  const bool waits_for_end = spec.range == JoinRange::All || spec.range == JoinRange::Table || spec.shift == kForever;
  // Whether the range is one of time, and so ends at a restart of the clock.
  const bool expires_by_time = !waits_for_end && spec.range != JoinRange::LastRows;
  const KeyLayout key_layout;

  std::array<Reads, 2> reads;
  Exprs first;   // the columns of a pair that the first input's reads start with
  Exprs second;  // the others, for which the second input's reads start with the values
  std::array<std::vector<size_t>, 2> key_places;
  std::array<std::optional<size_t>, 2> ts_places;
  std::optional<RowLayout> stored;  // of `second`
};

}  // namespace tq
