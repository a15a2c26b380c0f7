// What the passes, the splitter and the executor may assume of an operator. They ask here, and need not know its kind.
//
// Every default is the cautious answer. A new kind of operator gets its spec in graph.h, its traits in traits.cc, its
// line of `explain` in optimizer/describe.cc, and, if it keeps state, its size in optimizer/memory_bounds.cc.
#pragma once

#include "plan/graph.h"

namespace tq {

struct NodeTraits {
  // Which records an output row depends on. That decides how the operator can be split.
  enum class Depends : uint8_t {
    OnRecord,     // one record of one input
    OnSubstream,  // the records of one substream of the first input: its `keys` and its `window`
    OnPair,       // records of both inputs, that meet the node's condition
    OnStream,     // any record
  };
  // What a partial state holds for an operator that cannot run on each part alone.
  enum class Merge : uint8_t { Nothing, Rows, States };
  // Which conditions on the output may be tested on the input instead. None may read a column that the operator adds,
  // unless that is a copy.
  enum class Filters : uint8_t { None, OnKeys, All };
  // What it does with the columns that pass through it.
  enum class Carrying : uint8_t {
    Passes,  // they are never stored
    Spills,  // they are stored only when memory runs out
    Copies,
  };

  // Its columns.
  bool passes_columns = true;     // those of the first input go through
  bool passes_records = true;     // as records; otherwise only the first of each group gives its columns
  size_t copied_from = SIZE_MAX;  // from this input on, each output is the input's arg of the same number
  bool outputs_keys = false;      // each output is the key of the same number
  bool opens_window = false;      // its outputs start with the WindowOutputs
  bool reads_headers = false;     // of the packets in its args

  // Its time and its memory.
  bool is_timed = false;         // it goes by the clock, so packets can be late
  bool reads_clock = false;      // it does, but only to forget, so no packet is late for it
  bool orders_by_clock = false;  // the order of its rows depends on records that it never sees
  bool relays_holds = false;     // it reads its inputs' holds only to make its own
  bool emits_at_end = false;     // it emits nothing before its input ends
  bool can_grow = false;         // its state depends on the data

  // What may be done to it.
  Depends depends = Depends::OnStream;
  Merge merge = Merge::Nothing;
  Filters filters = Filters::None;
  Carrying carrying = Carrying::Passes;
  bool only_adds_columns = false;  // it can go if nothing reads them

  // Args and outputs from these on came after a release, so they are no part of a stored plan's fingerprint.
  size_t released_args = SIZE_MAX;
  size_t released_outputs = SIZE_MAX;

  bool copies_args(size_t port) const { return port >= copied_from; }
};

NodeTraits traits_of(const Node& node);

// The settings that decide what the operator computes. They go into the fingerprints of stored partial states, so those
// of a released kind must stay as they are.
std::vector<uint64_t> settings_of(const Node& node);

}  // namespace tq
