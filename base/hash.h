// Hashing. Tables pass run_seed(), since keys come off the wire; anything that shows in a result passes a constant.
#pragma once

#include <bit>

#include "base/bytes.h"

namespace tq {

inline uint64_t fold_multiply(uint64_t a, uint64_t b) {
  const UInt128 product = static_cast<UInt128>(a) * b;
  return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
}

inline uint64_t hash_word(uint64_t word, uint64_t seed) {
  return fold_multiply(fold_multiply(word ^ seed ^ 0x9e3779b97f4a7c15, 0xbf58476d1ce4e5b9), 0x94d049bb133111eb);
}

// Of a key that is whole words. The seed must be secret.
inline uint64_t hash_words(const uint64_t* key, size_t count, uint64_t seed) {
  uint64_t hash = seed;
  size_t i = 0;
#pragma GCC unroll 4
  for (; i + 1 < count; i += 2) hash = fold_multiply(key[i] ^ std::rotl(seed, 23), key[i + 1] ^ hash);
  return fold_multiply(hash ^ (i < count ? key[i] : 0), 0x9e3779b97f4a7c15);
}

uint64_t hash_bytes(Bytes bytes, uint64_t seed);

// Random, and the same throughout the process.
uint64_t run_seed();

}  // namespace tq
