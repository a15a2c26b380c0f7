// The outputs of the operators among which one operator's keys were divided, merged back into the order in which it
// would have emitted them.
#pragma once

#include "executor/runtime/output.h"
#include "executor/spill/spill_queue.h"

namespace tq {

// Each recording has ended. Ends `output` too.
void merge_recordings(std::deque<SpillQueue>& recordings, const Exprs& columns, Output& output);

}  // namespace tq
