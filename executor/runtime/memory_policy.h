// How a run's budget is divided among its operators. Every share is decided here.
//
// Operators take what they need while half the budget is free. A further quarter is shared evenly, so that one that
// grew early leaves room for the others; past its share, an operator does as the overflow policy says. An eighth is for
// the frames of queues. State that grows nonetheless, because no policy can divide it, is paged to disk.
#pragma once

#include <memory>

#include "base/heap.h"
#include "base/pager.h"
#include "base/shared_library.h"
#include "executor/execute.h"

namespace tq {

class MemoryPolicy final : private Budget::Fallback {
 public:
  MemoryPolicy(const ExecuteOptions& options, Budget& budget, Report& report);
  MemoryPolicy(const MemoryPolicy&) = delete;
  MemoryPolicy& operator=(const MemoryPolicy&) = delete;
  ~MemoryPolicy() override;

  // Says how many holders of state can grow with the data, and how many queues there are whatever happens.
  void plan(size_t growing, size_t queues);

  // Whether a holder that has `reserved` bytes of the budget, and uses `occupied`, must not take `growth` more.
  bool is_tight(size_t reserved, size_t occupied, size_t growth) const;
  // Whether it is so far past its share that, under `drop`, even the keys that it has must stop growing.
  bool is_exhausted(size_t reserved, size_t occupied, size_t growth) const;
  // What a holder may have however much the others take.
  size_t share() const { return usable_ / 4 / growing_; }
  // Whether a queue should put its next frame on disk.
  bool queues_spill() const { return options_.spill_after || used() > budget_.limit() / 4; }
  // About how large a frame of a queue is.
  size_t frame_bytes() const { return frame_bytes_; }

  // Warns if paging has made the run slow.
  void finish() const;

 private:
  // Which libraries a run loads depends on its packets, so the budget was planned without them.
  size_t used() const { return budget_.used() + SharedLibrary::resident_bytes(); }
  size_t used_by_others(size_t reserved) const { return used() - std::min(used(), reserved); }
  size_t resident_pages_bytes() const { return budget_.limit() / 12; }
  void* allocate(size_t size, size_t held, std::string_view owner) override;
  void release(void* block, size_t size) override;

  const ExecuteOptions& options_;
  Budget& budget_;
  Report& report_;
  const size_t usable_;  // the budget, less the buffers that spilling itself needs
  size_t growing_ = 1;
  size_t frame_bytes_;
  std::mutex mutex_;
  std::unique_ptr<Pager> pager_;
  std::string first_paged_;
};

}  // namespace tq
