// The query behind `tq follow`.
#pragma once

#include "engine/tq.h"

namespace tq {

// Its rows are those that output/follow_writer.cc takes. Throws UsageError if a condition or the side is wrong.
std::string follow_query(const QueryOptions& options);

}  // namespace tq
