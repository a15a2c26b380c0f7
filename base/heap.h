// One operator's memory, drawn from the budget.
//
// Small blocks come from slabs and are reused through free lists, so allocating one costs a few instructions; large
// blocks are mapped and unmapped whole. The budget is charged for slabs and mappings, which is what becomes resident.
// When the budget has no more to give, they come from its fallback, if it has one.
// Destroying the heap frees everything in it, so its owner need not. Not thread-safe.
// For AddressSanitizer, every byte that has not been asked for is poisoned.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory_resource>
#include <string>
#include <utility>

#include "base/budget.h"
#include "base/poison.h"

namespace tq {

class Heap final : public std::pmr::memory_resource {
 public:
  // `owner` completes the sentence "... needs more memory".
  Heap(Budget& budget, std::string owner) : budget_(budget), owner_(std::move(owner)) {}
  Heap(const Heap&) = delete;
  Heap& operator=(const Heap&) = delete;
  ~Heap() override;

  // Aligned to 8 bytes, or to 16 if `size` is a multiple of 16. Throws RunError when there is no more.
  void* take(size_t size) {
    if (is_large(size)) return take_large(size);
    const size_t index = class_of(size + kRedZone);
    FreeBlock* block = free_[index];
    if (!block) return unpoisoned(carve(class_size(index)), size);
    free_[index] = next_of(block);
    live_ += class_size(index);
    return unpoisoned(block, size);
  }
  // `size` is what was asked of take().
  void give_back(void* block, size_t size) {
    if (is_large(size)) return give_back_large(block);
    const size_t index = class_of(size + kRedZone);
    add_free(index, block);
    live_ -= class_size(index);
  }

  // A block that is never given back, and so needs no rounding to a class.
  void* take_for_good(size_t size) {
    return is_large(size) ? take_large(size) : unpoisoned(carve((size + 7) / 8 * 8 + kRedZone), size);
  }

  // Joins free blocks that lie side by side, so that they can serve other sizes, and gives whole slabs back. It takes
  // time in proportion to the slabs, and happens by itself when memory is short and much of them is free.
  void coalesce();

  size_t live() const { return live_; }
  // What it has of the budget.
  size_t reserved() const { return reserved_; }
  size_t peak() const { return peak_; }
  Budget& budget() const { return budget_; }
  const std::string& owner() const { return owner_; }

 private:
  struct FreeBlock {
    FreeBlock* next;
  };

  struct Region {
    size_t size;
    bool is_paged;  // it came from the fallback
    bool is_slab = false;
  };

  // Classes step by 8 bytes up to 256, then by a quarter of each power of two.
  static constexpr size_t kLargestSmall = 32 << 10;
  static constexpr size_t kClasses = 32 + 7 * 4;
  static bool is_large(size_t size) { return size > kLargestSmall - kRedZone; }
  static size_t class_of(size_t size) {
    if (size <= 256) return size ? (size - 1) / 8 : 0;
    const size_t log = 63 - __builtin_clzll(size - 1);
    return 32 + (log - 8) * 4 + (((size - 1) >> (log - 2)) & 3);
  }
  static size_t class_size(size_t index) {
    return index < 32 ? (index + 1) * 8 : (5 + index % 4) << (6 + (index - 32) / 4);
  }

  static FreeBlock* next_of(const FreeBlock* block) {
    unpoison(block, sizeof(FreeBlock));
    FreeBlock* next = block->next;
    poison(block, sizeof(FreeBlock));
    return next;
  }
  void add_free(size_t index, void* block) {
    free_[index] = new (unpoisoned(block, sizeof(FreeBlock))) FreeBlock{free_[index]};
    poison(block, class_size(index));
  }

  void* carve(size_t size);
  void change_slab(size_t size);
  size_t free_in_slabs() const { return slab_total_ - (live_ - large_total_); }
  void* take_large(size_t size);
  void give_back_large(void* block);
  void* reserve(size_t size);
  void release(void* start, Region region);

  void* do_allocate(size_t size, size_t) override { return take(size); }
  void do_deallocate(void* block, size_t size, size_t) override { give_back(block, size); }
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  Budget& budget_;
  std::string owner_;
  std::array<FreeBlock*, kClasses> free_{};
  std::map<void*, Region> regions_;
  uint8_t* slab_ = nullptr;
  size_t slab_left_ = 0;
  size_t slab_total_ = 0;
  std::multimap<size_t, uint8_t*> gaps_;  // free parts of slabs, by size
  size_t free_after_coalescing_ = 0;
  size_t large_total_ = 0;
  size_t live_ = 0;
  size_t reserved_ = 0;
  size_t peak_ = 0;
};

}  // namespace tq
