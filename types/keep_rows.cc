#include "types/keep_rows.h"

#include <array>
#include <bit>
#include <cstring>

namespace tq {
namespace {

using EightRows [[gnu::vector_size(16)]] = Row;

// For each byte, the places of its set bits, and how many they are.
struct SetBits {
  alignas(16) Row places[256][8];
  uint8_t counts[256];
};
constexpr SetBits kSetBits = [] {
  SetBits table{};
  for (size_t byte = 0; byte < 256; ++byte) {
    for (Row bit = 0; bit < 8; ++bit) {
      if (byte >> bit & 1) table.places[byte][table.counts[byte]++] = bit;
    }
  }
  return table;
}();

}  // namespace

size_t keep_flagged(Rows rows, const uint8_t* flags, bool wanted, Row* out) {
  size_t count = 0;
  if (is_contiguous(rows)) {
    if (!std::memchr(flags + rows.front(), !wanted, rows.size())) {
      std::memmove(out, rows.data(), rows.size_bytes());
      return rows.size();
    }
    // Eight flags at a time: a product gathers them into one byte, which picks their rows from a table.
    constexpr uint64_t kOnes = 0x0101010101010101;
    constexpr uint64_t kGather = 0x0102040810204080;
    const uint64_t flip = wanted ? 0 : kOnes;
    const size_t eights = rows.size() / 8 * 8;
    const uint8_t* from = flags + rows.front();
    EightRows first = EightRows{} + rows.front();
#pragma GCC unroll 2
    for (size_t i = 0; i < eights; i += 8, first += 8) {
      const size_t byte = (load<uint64_t>(from + i) ^ flip) * kGather >> 56;
      store(out + count, load<EightRows>(kSetBits.places[byte]) + first);
      count += kSetBits.counts[byte];
    }
    rows = rows.subspan(eights);
  }
  return count +
         keep_rows(rows, out + count, [flags, flip = size_t{!wanted}](size_t row) { return flags[row] ^ flip; });
}

}  // namespace tq
