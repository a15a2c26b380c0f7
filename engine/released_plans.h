// Merging the partial states that earlier releases stored for shipped queries that have changed since.
#pragma once

#include <set>

#include "engine/tq.h"

namespace tq {

// The query with which to merge these parts: `query` itself, or the same as an earlier release shipped it. Adds to
// `fingerprints` those of the parts that it can merge. Throws UsageError for parts of two releases that differ.
Query query_for_parts(Query query, const std::vector<std::string>& parts, std::set<uint64_t>& fingerprints);

}  // namespace tq
