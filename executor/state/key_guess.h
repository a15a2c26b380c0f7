// The first step of looking up a batch of keys.
//
// Most keys are present, and alone with their tag in their home bucket. This finds those with no branch that depends on
// the data. Eight rows at a time take three steps, each of which fetches what the next will read, and other rows'
// steps fill the waits.
#pragma once

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "base/cpu.h"
#include "executor/state/key_index.h"
#include "types/column.h"

namespace tq {

struct KeyGuess {
  static constexpr size_t kRowsAtOnce = 8;

  KeyIndex::View index;
  uint8_t* const* pages;
  unsigned page_shift;
  uint32_t entry_size;
  const uint64_t* hashes;
  Rows rows;  // a multiple of kRowsAtOnce

  // Sets `entries[row]` to some entry, and `is_found[k]` to whether that of `rows[k]` is in use and
  // `is_equal(row, entry)`. Unless `kMayCompareAny`, it asks that only of an entry in use.
  template <bool kMayCompareAny, class Equal>
  void run(uint8_t** entries, uint8_t* is_found, Equal is_equal) const {
#ifdef __x86_64__
    if (may_use_avx2()) return run_by_vector<kMayCompareAny>(*this, entries, is_found, is_equal);
#endif
    take_steps<kMayCompareAny>(
        entries, is_found, is_equal, [this](const uint32_t* tags, const uint32_t* homes, Places& out) {
          for (size_t i = 0; i < kRowsAtOnce; ++i) {
            const KeyIndex::Bucket& bucket = bucket_at(homes[i]);
            const unsigned places = bucket.places_of(tags[i]);
            const uint32_t number = (bucket.numbers[std::countr_zero(places | 0x80)] - 1) & -uint32_t{places != 0};
            out.pages[i] = number >> page_shift;
            out.offsets[i] = (number & ((1U << page_shift) - 1)) * entry_size;
            out.is_guessed[i] = places != 0;
          }
        });
  }

 private:
  // Enough for a read from memory to arrive.
  static constexpr size_t kRowsBetweenSteps = 5 * kRowsAtOnce;

  // Where the entries of eight rows seem to be. With no guess, it is entry 0.
  struct Places {
    uint32_t pages[kRowsAtOnce];
    uint32_t offsets[kRowsAtOnce];
    uint8_t is_guessed[kRowsAtOnce];
  };

  // A home counts words, by which an instruction can scale.
  const KeyIndex::Bucket& bucket_at(size_t home) const {
    return *reinterpret_cast<const KeyIndex::Bucket*>(reinterpret_cast<const uint64_t*>(index.buckets) + home);
  }

  template <bool kMayCompareAny, class Equal, class Guess>
  void take_steps(uint8_t** entries, uint8_t* is_found, Equal is_equal, Guess guess) const {
    uint32_t tags[kBatchCapacity];
    uint32_t homes[kBatchCapacity];
    const auto fetch_buckets = [&](size_t first) {
#pragma GCC unroll 8
      for (size_t k = first; k < first + kRowsAtOnce; ++k) {
        tags[k] = opaque(KeyIndex::tag_of(hashes[rows[k]]));
        prefetch(&bucket_at(homes[k] = opaque((tags[k] >> index.shift) * uint32_t{sizeof(KeyIndex::Bucket) / 8})));
      }
    };
    const auto fetch_entries = [&](size_t first) {
      Places places;
      guess(tags + first, homes + first, places);
      const Places& stored = *opaque(&places);
      std::memcpy(is_found + first, stored.is_guessed, kRowsAtOnce);
#pragma GCC unroll 8
      for (size_t i = 0; i < kRowsAtOnce; ++i) {
        uint8_t* entry = entries[rows[first + i]] = pages[stored.pages[i]] + stored.offsets[i];
        prefetch(entry);
        prefetch(entry + entry_size - 1);
      }
    };
    const auto compare = [&](size_t first) {
#pragma GCC unroll 8
      for (size_t k = first; k < first + kRowsAtOnce; ++k) {
        const size_t row = rows[k];
        if (kMayCompareAny || is_found[k]) is_found[k] &= is_equal(row, entries[row]);
      }
    };
    for (size_t k = 0; k < rows.size() + 2 * kRowsBetweenSteps; k += kRowsAtOnce) {
      // Before the first row, a difference wraps around to beyond the last.
      if (k < rows.size()) fetch_buckets(k);
      if (k - kRowsBetweenSteps < rows.size()) fetch_entries(k - kRowsBetweenSteps);
      if (k - 2 * kRowsBetweenSteps < rows.size()) compare(k - 2 * kRowsBetweenSteps);
    }
  }

#ifdef __x86_64__
  // Lane i is the greatest lane of `each[i]`.
  [[gnu::target("avx2")]] static __m256i greatest_of_each(const __m256i* each) {
    __m256i pairs[4];
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; ++i) {
      pairs[i] = _mm256_max_epu32(_mm256_unpacklo_epi32(each[2 * i], each[2 * i + 1]),
                                  _mm256_unpackhi_epi32(each[2 * i], each[2 * i + 1]));
    }
    const __m256i low =
        _mm256_max_epu32(_mm256_unpacklo_epi64(pairs[0], pairs[1]), _mm256_unpackhi_epi64(pairs[0], pairs[1]));
    const __m256i high =
        _mm256_max_epu32(_mm256_unpacklo_epi64(pairs[2], pairs[3]), _mm256_unpackhi_epi64(pairs[2], pairs[3]));
    return _mm256_max_epu32(_mm256_blend_epi32(low, high, 0xf0), _mm256_permute2x128_si256(low, high, 0x21));
  }

  [[gnu::target("avx2")]] void guess_by_vector(const uint32_t* tags, const uint32_t* homes, Places& out) const {
    __m256i matches[kRowsAtOnce];
#pragma GCC unroll 8
    for (size_t i = 0; i < kRowsAtOnce; ++i) {
      const auto* halves = reinterpret_cast<const __m256i*>(&bucket_at(homes[i]));
      matches[i] = _mm256_cmpeq_epi32(_mm256_set1_epi32(static_cast<int>(tags[i])), halves[0]) & halves[1];
    }
    const __m256i found = greatest_of_each(matches);
    const __m256i is_guessed = _mm256_min_epu32(found, _mm256_set1_epi32(1));
    const __m256i numbers = _mm256_sub_epi32(found, is_guessed);
    const __m256i in_page = numbers & _mm256_set1_epi32((1 << page_shift) - 1);
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(out.pages),
                        _mm256_srli_epi32(numbers, static_cast<int>(page_shift)));
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(out.offsets),
                        _mm256_mullo_epi32(in_page, _mm256_set1_epi32(static_cast<int>(entry_size))));
    const __m128i shorts =
        _mm_packus_epi32(_mm256_castsi256_si128(is_guessed), _mm256_extracti128_si256(is_guessed, 1));
    store(out.is_guessed, _mm_packus_epi16(shorts, shorts)[0]);
  }

  // `own` is a copy, which no store can change.
  template <bool kMayCompareAny, class Equal>
  [[gnu::target("avx2,bmi,bmi2"), gnu::flatten]] static void run_by_vector(const KeyGuess& guess, uint8_t** entries,
                                                                           uint8_t* is_found, Equal is_equal) {
    const KeyGuess own = guess;
    own.take_steps<kMayCompareAny>(entries, is_found, is_equal,
                                   [&own](auto&&... parts) { own.guess_by_vector(parts...); });
  }
#endif
};

}  // namespace tq
