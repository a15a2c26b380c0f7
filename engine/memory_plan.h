// Divides the limit on resident memory between the process's own needs and the budget for state.
#pragma once

#include <cstddef>
#include <string>

namespace tq {

struct MemoryPlan {
  size_t limit = 0;
  size_t threads = 1;
  size_t lanes_per_thread = 1;
  size_t output_buffer = 0;  // for each result
  size_t gathered_rows = 0;  // for each result that holds rows back
  size_t capture_ring = 0;   // for each interface
  size_t budget = 0;         // for operators and for the input's buffers
};

struct MemoryRequest {
  std::string limit;   // --memory
  size_t threads = 0;  // 0 for every core
  size_t results = 1;
  size_t query_memory = 0;
  size_t gathering_results = 0;  // those of them that hold rows back, for Arrow or a chart
  bool compresses = false;       // an output is zstd
  size_t interfaces = 0;
  std::string capture_ring;  // -B
};

// Threads and buffers shrink to fit. Throws UsageError if the limit is too low for what cannot.
MemoryPlan plan_memory(const MemoryRequest& request);

// The most that lookup tables can have of a --memory, and still leave room for a run.
size_t memory_for_tables(const std::string& limit);

// What this process has from malloc now, once what it has freed is returned to the system.
size_t allocated_memory();

// Of this process, so far.
size_t peak_resident_memory();
size_t resident_memory();

}  // namespace tq
