#include "capture/index/key_filter.h"

#include <algorithm>

#include "base/bytes.h"

namespace tq {
namespace {

// With so many, one key in 100,000 is taken for present, which lets a search for a whole /24 still skip.
constexpr size_t kBytesForEachKey = 3;
constexpr size_t kMostProbes = 16;

// Steps `state`, which starts as the key, and returns the number of the key's next bit.
size_t next_probe(uint64_t& state, size_t bits) {
  state = state * 6364136223846793005U + 1442695040888963407U;
  return static_cast<size_t>(UInt128{state} * bits >> 64);
}

}  // namespace

// The first byte is the number of bits that each key sets.
std::string make_key_filter(std::span<const uint64_t> keys, size_t room) {
  const size_t count = std::max<size_t>(keys.size(), 1);
  std::string filter(std::max<size_t>(std::min(room, 8 + count * kBytesForEachKey), 2), '\0');
  const size_t bits = (filter.size() - 1) * 8;
  // The fewest errors come with ln 2 probes for each bit that a key has.
  const size_t probes = std::clamp<size_t>((bits * 69 / count + 50) / 100, 1, kMostProbes);
  filter[0] = static_cast<char>(probes);
  for (uint64_t state : keys) {
    for (size_t i = 0; i < probes; ++i) {
      const size_t bit = next_probe(state, bits);
      filter[1 + bit / 8] = static_cast<char>(filter[1 + bit / 8] | 1 << bit % 8);
    }
  }
  return filter;
}

bool filter_may_hold(std::string_view filter, uint64_t key) {
  if (filter.size() < 2) return true;
  for (size_t i = 0; i < static_cast<uint8_t>(filter[0]); ++i) {
    const size_t bit = next_probe(key, (filter.size() - 1) * 8);
    if (!(filter[1 + bit / 8] >> bit % 8 & 1)) return false;
  }
  return true;
}

}  // namespace tq
