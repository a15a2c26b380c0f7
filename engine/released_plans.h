// Merging the partial states that earlier releases stored, where a shipped query or a protocol has changed since.
#pragma once

#include <set>

#include "engine/tq.h"

namespace tq {

struct AcceptedParts {
  std::set<uint64_t> fingerprints;
  std::vector<std::string> warnings;
};

// The query with which to merge these parts: `query` itself, or the same as an earlier release shipped it. Notes in
// `accepted` the parts that it can merge. Throws UsageError for parts of two releases that differ.
Query query_for_parts(Query query, const std::vector<std::string>& parts, AcceptedParts& accepted);

}  // namespace tq
