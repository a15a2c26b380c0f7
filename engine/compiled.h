// What a Query holds.
#pragma once

#include <map>

#include "engine/row_inputs.h"
#include "engine/tq.h"
#include "lang/compile.h"
#include "optimizer/fingerprint.h"
#include "optimizer/split.h"
#include "plan/replaceable.h"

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
  std::unique_ptr<ReplaceableCalls> replaceable;   // if it reloads its tables
  Halves halves;
  Fingerprint fingerprint;  // of the whole graph, if it was split
  bool splits_by_key = false;
  std::string splitting;  // a sentence on how it can be split

  const Outline& outline() const { return outline_of(*graph); }
};

using Declarations = decltype(CompileOptions::declarations);
// A query for packets, with other declarations for some of the built-in protocols.
Query query_with(const QueryOptions& options, const Declarations& declarations);

// The plan's filter for the kernel, or nothing if with these options it could change a result.
std::string kernel_filter_of(const Query::Compiled& query, const RunOptions& options);

// If these inputs hold rows and the query was compiled for packets: the same query for those rows. Pipes are waited
// for, until `stop` is raised, and what is read of them is left in `peeked`.
std::optional<Query> query_for_rows(const Query& query, const std::vector<std::string>& inputs, PeekedStreams& peeked,
                                    const StopSignal& stop);

}  // namespace tq
