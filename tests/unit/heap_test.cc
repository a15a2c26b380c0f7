// Heaps, arenas and paged memory.
#include "base/heap.h"

#include <catch2/catch.hpp>
#include <cstring>
#include <random>
#include <vector>

#include "base/arena.h"
#include "base/pager.h"

namespace tq {

TEST_CASE("blocks keep their bytes and their alignment while free ones are joined") {
  struct Block {
    uint8_t* bytes;
    size_t size;
    uint8_t fill;
  };
  Budget budget(64 << 20);
  Heap heap(budget, "the test");
  std::mt19937 chance(1);
  std::vector<Block> blocks;
  const auto give_back_last = [&] {
    const Block block = blocks.back();
    blocks.pop_back();
    REQUIRE(std::all_of(block.bytes, block.bytes + block.size, [&](uint8_t byte) { return byte == block.fill; }));
    heap.give_back(block.bytes, block.size);
  };
  for (int round = 0; round < 20; ++round) {
    for (int i = 0; i < 500; ++i) {
      const size_t size = 1 + chance() % (size_t{8} << round % 12);
      const Block block{static_cast<uint8_t*>(heap.take(size)), size, static_cast<uint8_t>(chance())};
      REQUIRE(reinterpret_cast<uintptr_t>(block.bytes) % (size % 16 ? 8 : 16) == 0);
      std::memset(block.bytes, block.fill, size);
      blocks.push_back(block);
    }
    if (round % 2) std::ranges::shuffle(blocks, chance);
    for (size_t i = blocks.size() * 2 / 3; i > 0; --i) give_back_last();
    heap.coalesce();
  }
  const size_t before = budget.used();
  while (!blocks.empty()) give_back_last();
  heap.coalesce();
  CHECK(heap.live() == 0);
  CHECK(budget.used() < before);
}

#ifdef TQ_POISONS
namespace {

// How many bytes from `block` on can be used before AddressSanitizer objects.
size_t usable_bytes(const void* block) {
  size_t size = 0;
  while (!__asan_address_is_poisoned(static_cast<const uint8_t*>(block) + size)) ++size;
  return size;
}

}  // namespace

TEST_CASE("AddressSanitizer knows where a heap's blocks end, and which are free") {
  Budget budget(64 << 20);
  Heap heap(budget, "the test");
  for (const size_t size : {0, 1, 8, 13, 16, 256, 300, 4096, 30000}) {
    void* first = heap.take(size);
    void* second = heap.take(size);
    CHECK(usable_bytes(first) == size);
    heap.give_back(first, size);
    CHECK(usable_bytes(first) == 0);
    heap.coalesce();
    CHECK(usable_bytes(second) == size);
    CHECK(usable_bytes(heap.take(size)) == size);
    CHECK(usable_bytes(heap.take_for_good(size)) == size);
  }
  CHECK(usable_bytes(heap.take(100000)) == 100000);
}

TEST_CASE("AddressSanitizer knows where an arena's values end, and when they do") {
  Arena arena;
  void* first = arena.allocate(16);
  CHECK(usable_bytes(arena.allocate(5)) == 5);
  CHECK(usable_bytes(first) == 16);
  arena.clear();
  CHECK(usable_bytes(first) == 0);
}
#endif

TEST_CASE("paged memory keeps what is written, and comes back as zeros") {
  constexpr size_t kWords = 1 << 19;
  Pager pager("/tmp", 0);
  auto* words = static_cast<volatile uint64_t*>(pager.allocate(kWords * 8));
  for (size_t i = 0; i < kWords; i += 97) words[i] = i + 1;
  size_t wrong = 0;
  for (size_t i = 0; i < kWords; i += 97) wrong += words[i] != i + 1;
  CHECK(wrong == 0);
  // Few pages stay open, so the second pass had to open them again.
  CHECK(pager.faults() > kWords * 8 / static_cast<size_t>(sysconf(_SC_PAGESIZE)));
  pager.release(const_cast<uint64_t*>(words), kWords * 8);
  CHECK(static_cast<volatile uint64_t*>(pager.allocate(kWords * 8))[97] == 0);
}

}  // namespace tq
