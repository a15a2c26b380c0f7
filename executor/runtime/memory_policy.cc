#include "executor/runtime/memory_policy.h"

#include <fmt/core.h>

namespace tq {
namespace {

constexpr size_t kSpillBuffers = 4 << 20;
// An operator that spills writes a frame for each partition and for its output. It later reads as many, each beside
// the bytes that it was loaded from.
constexpr size_t kFramesOfASpill = 34;
// A queue has one to write, one to read and a spare.
constexpr size_t kFramesOfAQueue = 3;

}  // namespace

MemoryPolicy::MemoryPolicy(const ExecuteOptions& options, Budget& budget, Report& report)
    : options_(options),
      budget_(budget),
      report_(report),
      usable_(budget.limit() -
              (options.overflow == Overflow::Spill ? std::min(kSpillBuffers, budget.limit() / 3) : 0)) {
  plan(1, 0);
  if (options.overflow != Overflow::Fail) budget.fallback = this;
}

MemoryPolicy::~MemoryPolicy() {
  budget_.fallback = nullptr;
  if (pager_) budget_.refund(resident_pages_bytes());
}

void MemoryPolicy::plan(size_t growing, size_t queues) {
  growing_ = std::max<size_t>(1, growing);
  frame_bytes_ = budget_.limit() / 8 / (std::max<size_t>(2, growing_) * kFramesOfASpill + queues * kFramesOfAQueue);
}

bool MemoryPolicy::is_tight(size_t reserved, size_t occupied, size_t growth) const {
  return occupied + growth > share() && used_by_others(reserved) + occupied + growth > usable_ / 2 + share();
}

bool MemoryPolicy::is_exhausted(size_t reserved, size_t occupied, size_t growth) const {
  return occupied + growth > share() && used_by_others(reserved) + occupied + growth > budget_.limit() / 16 * 13;
}

// The large heaps are paged first, so that those that keep to their share stay quick.
void* MemoryPolicy::allocate(size_t size, size_t held, std::string_view owner) {
  const bool is_large = options_.overflow == Overflow::Spill && held + size > 2 * share();
  const size_t most = budget_.limit() / 12 * (is_large ? 10 : 11);
  const std::lock_guard lock(mutex_);
  if (used() + size <= most + (pager_ ? resident_pages_bytes() : 0)) return nullptr;
  if (!pager_) {
    pager_ = std::make_unique<Pager>(options_.temp_dir, resident_pages_bytes());
    budget_.charge_planned(resident_pages_bytes());
    first_paged_ = owner;
  }
  report_.spilled_bytes += size;
  return pager_->allocate(size);
}

void MemoryPolicy::release(void* block, size_t size) { pager_->release(block, size); }

void MemoryPolicy::finish() const {
  constexpr uint64_t kFaultsInASecond = 200'000;
  if (!pager_ || pager_->faults() < kFaultsInASecond) return;
  report_.warn(
      fmt::format("the state of {} could not be divided to fit --memory, so it was paged to disk, which is slow\n"
                  "hint: the results are whole; more --memory would give them sooner",
                  first_paged_));
}

}  // namespace tq
