// What the rest of the program needs to know of a compiled batch of queries: its input and its results.
#pragma once

#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "types/endpoint_keys.h"
#include "types/gauges.h"
#include "types/row_input.h"
#include "types/sink.h"
#include "types/source.h"

namespace tq {

struct Input {
  // From a `source_stream` statement; -r and -i override them.
  std::string path;
  std::string interface;
  std::optional<RecordFormat> records;
  std::vector<RowInput> rows;
  bool has_only_sources = false;  // so it needs no -r

  // Set by the optimizer. No result depends on a packet outside [from, to), or on bytes beyond the snap length.
  int64_t from = std::numeric_limits<int64_t>::min();
  int64_t to = std::numeric_limits<int64_t>::max();
  std::optional<uint32_t> snap_length;
  std::optional<EndpointSearch> search;
  std::string search_obstacle;  // if conditions name addresses or ports in vain: an operator that needs every packet
  // If not empty, none depends on an Ethernet frame that fails this filter, which is in libpcap's syntax.
  std::string kernel_filter;
};

// The sink of a result gets the columns of `schema`, then those of `path_keys`, then, if `has_window_id`, an int that
// names the row's window, then any that `gauges` asks for.
struct Result {
  std::string name;
  Schema schema;     // one column of packets, if they go to a capture file
  std::string path;  // from `write`, with its {KEY}s; empty for a result that is printed
  Schema path_keys;
  bool has_window_id = false;
  bool emits_at_end = false;  // it gives no row before the input ends, so a live run may preview it

  View view;
  std::optional<Gauges> gauges;  // only for a run that serves metrics

  bool is_packets() const { return schema.size() == 1 && schema[0].type->kind == Kind::Packet; }
};

struct Outline {
  Input input;
  std::vector<Result> results;
  std::vector<std::string> warnings;  // located and laid out like errors
};

}  // namespace tq
