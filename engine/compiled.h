// What a Query holds.
#pragma once

#include <map>

#include "engine/tq.h"
#include "lang/compile.h"
#include "optimizer/split.h"

namespace tq {

struct Query::Compiled {
  QueryOptions options;  // if it loads states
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

}  // namespace tq
