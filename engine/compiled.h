// What a Query holds.
#pragma once

#include "engine/tq.h"
#include "lang/compile.h"

namespace tq {

struct Query::Compiled {
  std::shared_ptr<Graph> graph;
  TimeZone zone;
  int64_t lateness = kSecond;
  std::vector<std::string> paths;  // of the query files

  const Outline& outline() const { return outline_of(*graph); }
};

}  // namespace tq
