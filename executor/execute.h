// Runs a graph over a source, in one pass.
#pragma once

#include <span>
#include <string>

#include "base/budget.h"
#include "base/report.h"
#include "plan/profile.h"
#include "types/sink.h"
#include "types/source.h"

namespace tq {

struct Graph;
struct KeySource;

// What to do when state outgrows the budget.
enum class Overflow : uint8_t { Spill, Evict, Drop, Fail };

struct ExecuteOptions {
  size_t threads = 1;
  size_t lanes_per_thread = 1;         // with more, a thread can read on while another is behind
  size_t partitions = 0;               // into how many every division goes; 0 for as many as pay
  size_t batch_size = kBatchCapacity;  // from 1 to kBatchCapacity
  Overflow overflow = Overflow::Spill;
  std::string temp_dir = "/tmp";
  // Previews, about once a second at a chunk marked `flush`, the results that emit only at the end.
  bool preview = false;
  // For checking: if not 0, an operator overflows once it has so many groups, whatever the budget.
  size_t spill_after = 0;
  Profile* profile = nullptr;  // filled in, if given
  KeySource* keys = nullptr;   // without it, nothing is decrypted
};

// `sinks` has one sink for each of the outline's results. All state comes from `budget`. Throws RunError.
void execute(const Graph& graph, Source& source, std::span<Sink* const> sinks, const ExecuteOptions& options,
             Budget& budget, Report& report);

}  // namespace tq
