// Which ways of spreading a graph's work pay, with the threads and the memory of a run.
#pragma once

#include "executor/runtime/runtime.h"

namespace tq {

// How many copies each member of a division gets. Those that are not divided are left out.
using Copies = std::unordered_map<const Node*, size_t>;
Copies plan_copies(const Runtime& runtime);

// Whether so many operators keep large states that each should have many chunks in a row.
bool should_take_turns(const Runtime& runtime);

}  // namespace tq
