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
struct LookupTable;

// What to do when state outgrows the budget.
enum class Overflow : uint8_t { Spill, Evict, Drop, Fail };

// What can be done to a live run between two chunks, while no operator is at work.
class Pause {
 public:
  virtual ~Pause() = default;
  // Gives each result that emits only at the end, as it would be now, to its sink here. A sink may be null.
  virtual void preview_to(std::span<Sink* const> sinks) = 0;
  // Gives the joins the newest version of each table that the graph holds.
  virtual void reload(const std::function<const LookupTable&(const LookupTable& first)>& newest) = 0;
};

struct ExecuteOptions {
  static constexpr size_t kUsualLanes = 3;

  size_t threads = 1;
  size_t lanes_per_thread = 1;         // with more, a thread can read on while another is behind
  bool may_read_far_ahead = true;      // into all those lanes, for operators that take turns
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
  // If set, it is called after each chunk marked `flush`, with a clock that every operator has reached.
  std::function<void(Pause& pause, int64_t clock)> on_pause;
};

// `sinks` has one sink for each of the outline's results. All state comes from `budget`. Throws RunError.
void execute(const Graph& graph, Source& source, std::span<Sink* const> sinks, const ExecuteOptions& options,
             Budget& budget, Report& report);

}  // namespace tq
