// The index of a key table, with crowded buckets.
#include "executor/state/key_index.h"

#include <catch2/catch.hpp>
#include <random>
#include <vector>

namespace tq {

TEST_CASE("an index keeps finding its keys as crowded buckets overflow, empty and grow") {
  Budget budget(64 << 20);
  Heap heap(budget, "the test");
  KeyIndex index(heap);
  std::mt19937 chance(1);
  // Few top bits make long runs of full buckets, one of which wraps around the end.
  const auto crowded_tag = [&] {
    return KeyIndex::tag_of(uint64_t{(chance() % 4 << 30) - chance() % 64 * 2 - 1} << 32);
  };
  std::vector<std::pair<uint32_t, uint32_t>> present;
  const auto holds = [&](std::pair<uint32_t, uint32_t> key) {
    return index.search(key.first, [&](uint32_t number) { return number == key.second; });
  };
  size_t wrong = 0;
  for (uint32_t number = 0; number < 3000; ++number) {
    index.reserve(present.size() + 1);
    present.emplace_back(number % 2 ? crowded_tag() : KeyIndex::tag_of(uint64_t{chance()} << 32), number);
    index.add(present.back().first, number);
    while (!present.empty() && chance() % 100 < 45) {
      std::swap(present[chance() % present.size()], present.back());
      const auto gone = present.back();
      present.pop_back();
      index.remove(gone.first, [&](uint32_t each) { return each == gone.second; });
      wrong += holds(gone);
    }
    if (number % 20 == 0) wrong += present.size() - std::ranges::count_if(present, holds);
  }
  size_t listed = 0;
  index.for_each_number([&](uint32_t) { ++listed; });
  CHECK(wrong == 0);
  CHECK(listed == present.size());
  CHECK(listed > 200);
}

}  // namespace tq
