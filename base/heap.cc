#include "base/heap.h"

#include <sys/mman.h>

#include <bit>

#include "base/bytes.h"

namespace tq {
namespace {

constexpr size_t kPage = 4096;
constexpr size_t kHugePage = 2 << 20;
// Smaller regions come from malloc. Larger ones are mapped, so that freeing them lowers resident memory.
constexpr size_t kSmallestMapping = 32 << 10;

void* map_region(size_t size) {
  const size_t slack = size >= kHugePage ? kHugePage : 0;
  void* mapping = mmap(nullptr, size + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  if (!slack) return mapping;
  const auto address = reinterpret_cast<uintptr_t>(mapping);
  const size_t before = round_up(address, kHugePage) - address;
  uint8_t* aligned = static_cast<uint8_t*>(mapping) + before;
  if (before) munmap(mapping, before);
  munmap(aligned + size, slack - before);
  madvise(aligned, size, MADV_HUGEPAGE);
  return aligned;
}

}  // namespace

Heap::~Heap() {
  for (const auto& [start, region] : regions_) release(start, region);
}

void Heap::release(void* start, Region region) {
  if (region.is_paged) return budget_.fallback->release(start, region.size);
  if (region.size < kSmallestMapping) {
    ::operator delete(start);
  } else {
    munmap(start, region.size);
  }
  reserved_ -= region.size;
  budget_.refund(region.size);
}

void* Heap::reserve(size_t size) {
  if (void* paged = budget_.fallback ? budget_.fallback->allocate(size, reserved_, owner_) : nullptr) {
    regions_.emplace(paged, Region{size, true});
    return paged;
  }
  budget_.fallback ? budget_.charge_planned(size) : budget_.charge(size, owner_);
  void* region = size < kSmallestMapping ? ::operator new(size, std::nothrow) : map_region(size);
  if (!region) {
    budget_.refund(size);
    throw std::bad_alloc();
  }
  regions_.emplace(region, Region{size, false});
  reserved_ += size;
  peak_ = std::max(peak_, reserved_);
  return region;
}

void* Heap::carve(size_t size) {
  if (slab_left_ < size + 8) {
    // Slabs double, up to a huge page or a small share of the budget.
    const size_t largest = std::min(kHugePage, std::bit_floor(budget_.limit() / 64));
    // A table's first entries are often its busiest, so while memory is plentiful they move to huge pages early.
    const bool leaps = slab_total_ >= kHugePage / 16 && budget_.used() < budget_.limit() / 8;
    const size_t slab_size = round_up(std::max(size + 8, leaps ? largest : std::min(slab_total_, largest)), kPage);
    slab_ = static_cast<uint8_t*>(reserve(slab_size));
    slab_left_ = slab_size;
    slab_total_ += slab_size;
  }
  const size_t padding = size % 16 == 0 ? slab_left_ % 16 : 0;
  void* block = slab_ + padding;
  slab_ += padding + size;
  slab_left_ -= padding + size;
  live_ += size;
  return block;
}

void* Heap::take_large(size_t size) {
  size = round_up(size, kPage);
  void* block = reserve(size);
  live_ += size;
  return block;
}

void Heap::give_back_large(void* block) {
  const Region region = regions_.extract(block).mapped();
  live_ -= region.size;
  release(block, region);
}

}  // namespace tq
