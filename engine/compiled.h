// What a Query holds.
#pragma once

#include <map>

#include "engine/row_inputs.h"
#include "engine/tq.h"
#include "lang/compile.h"
#include "optimizer/split.h"

namespace tq {

struct Query::Compiled {
  QueryOptions options;
  PeekedStreams peeked;
  bool reads_rows = false;  // from -r
  std::shared_ptr<Graph> graph;
  bool reads_outer_endpoints = false;
  TimeZone zone;
  int64_t lateness = kSecond;
  std::vector<std::string> paths;                  // of the queries, their imports and their tables
  size_t memory = 0;                               // that the graph and its tables take
  std::map<std::string, Preferences> preferences;  // by result
  Halves halves;
  uint64_t fingerprint = 0;  // of the whole graph, if it was split
  bool splits_by_key = false;
  std::string splitting;  // a sentence on how it can be split

  const Outline& outline() const { return outline_of(*graph); }
};

// If these inputs hold rows and the query was compiled for packets: the same query for those rows. Pipes are waited
// for, until `stop` is raised, and what is read of them is left in `peeked`.
std::optional<Query> query_for_rows(const Query& query, const std::vector<std::string>& inputs, PeekedStreams& peeked,
                                    const StopSignal& stop);

}  // namespace tq
