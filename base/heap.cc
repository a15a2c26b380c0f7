#include "base/heap.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <vector>

#include "base/bytes.h"

namespace tq {
namespace {

constexpr size_t kPage = 4096;
constexpr size_t kHugePage = 2 << 20;
constexpr size_t kSmallestGap = 2 << 10;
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
  unpoison(start, region.size);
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

// Finds a gap, or a new slab, with room for `size` bytes.
void Heap::change_slab(size_t size) {
  if (slab_left_ >= kSmallestGap) gaps_.emplace(std::exchange(slab_left_, 0), slab_);
  // A slab is released only when every word of it is known to be free.
  for (; slab_left_ > 0; slab_left_ -= 8, slab_ += 8) add_free(0, slab_);
  free_after_coalescing_ = std::min(free_after_coalescing_, free_in_slabs());
  const bool has_much_free = free_in_slabs() > free_after_coalescing_ + slab_total_ / 8 + kLargestSmall;
  if (gaps_.lower_bound(size) == gaps_.end() && has_much_free && budget_.used() > budget_.limit() / 2) coalesce();
  if (const auto gap = gaps_.lower_bound(size); gap != gaps_.end()) {
    std::tie(slab_left_, slab_) = *gap;
    gaps_.erase(gap);
    return;
  }
  // Slabs double, up to a huge page or a small share of the budget.
  const size_t largest = std::min(kHugePage, std::bit_floor(budget_.limit() / 64));
  // A table's first entries are often its busiest, so while memory is plentiful they move to huge pages early.
  const bool is_plentiful = budget_.used() < budget_.limit() / 8;
  const size_t usual = is_plentiful && slab_total_ >= kHugePage / 16 ? largest
                       : is_plentiful                                ? slab_total_
                                                                     : slab_total_ / 4;
  const size_t slab_size = round_up(std::max(size, std::min(usual, largest)), kPage);
  slab_ = static_cast<uint8_t*>(reserve(slab_size));
  poison(slab_, slab_size);
  regions_.at(slab_).is_slab = true;
  slab_left_ = slab_size;
  slab_total_ += slab_size;
}

void Heap::coalesce() {
  // For each slab, whether each of its words is free.
  std::map<uint8_t*, std::vector<bool>> slabs;
  for (const auto& [start, region] : regions_) {
    if (region.is_slab) slabs[static_cast<uint8_t*>(start)].resize(region.size / 8);
  }
  const auto bit_of = [&](void* block) {
    auto& [start, bits] = *std::prev(slabs.upper_bound(static_cast<uint8_t*>(block)));
    return bits.begin() + (static_cast<uint8_t*>(block) - start) / 8;
  };
  const auto mark = [&](void* block, size_t size) { std::fill_n(bit_of(block), size / 8, true); };
  if (slab_left_) mark(slab_, std::exchange(slab_left_, 0));
  for (const auto& [size, gap] : std::exchange(gaps_, {})) mark(gap, size);
  for (size_t index = 0; index < kClasses; ++index) {
    for (FreeBlock* block = free_[index]; block; block = next_of(block)) mark(block, class_size(index));
  }

  // Runs that are too short to be gaps stay in their lists.
  for (auto& [start, bits] : slabs) {
    for (auto run = bits.begin(); (run = std::find(run, bits.end(), true)) != bits.end();) {
      const auto end = std::find(run, bits.end(), false);
      const size_t size = (end - run) * 8;
      size >= kSmallestGap ? void(gaps_.emplace(size, start + (run - bits.begin()) * 8)) : std::fill(run, end, false);
      run = end;
    }
  }
  for (size_t index = 0; index < kClasses; ++index) {
    for (FreeBlock* next = std::exchange(free_[index], nullptr); next;) {
      FreeBlock* block = std::exchange(next, next_of(next));
      if (!*bit_of(block)) add_free(index, block);
    }
  }
  std::erase_if(gaps_, [&](const auto& gap) {
    const auto slab = regions_.find(gap.second);
    if (slab == regions_.end() || slab->second.size != gap.first) return false;
    slab_total_ -= gap.first;
    release(gap.second, regions_.extract(slab).mapped());
    return true;
  });
  free_after_coalescing_ = free_in_slabs();
}

void* Heap::carve(size_t size) {
  if (slab_left_ < size + 8) change_slab(size + 8);
  const size_t padding = size % 16 == 0 ? reinterpret_cast<uintptr_t>(slab_) % 16 : 0;
  if (padding) add_free(0, slab_);
  void* block = slab_ + padding;
  slab_ += padding + size;
  slab_left_ -= padding + size;
  live_ += size;
  return block;
}

void* Heap::take_large(size_t size) {
  const size_t whole = round_up(size, kPage);
  auto* block = static_cast<uint8_t*>(reserve(whole));
  poison(block + size, whole - size);
  live_ += whole;
  large_total_ += whole;
  return block;
}

void Heap::give_back_large(void* block) {
  const Region region = regions_.extract(block).mapped();
  live_ -= region.size;
  large_total_ -= region.size;
  release(block, region);
}

}  // namespace tq
