// The index of a KeyTable: from 32 bits of a key's hash to the number of its entry.
//
// A bucket is one cache line of eight places, compared at once, so that finding, adding and removing a key mostly take
// one miss and no loop. A key is in its home bucket, or in a later one if all those between are full. Growing reads no
// entry.
#pragma once

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include <bit>
#include <optional>
#include <span>

#include "base/heap.h"

namespace tq {

class KeyIndex {
 public:
  struct alignas(64) Bucket {
    static constexpr size_t kPlaces = 8;

    // A bit for each place that has this tag.
    unsigned places_of(uint32_t tag) const {
#ifdef __SSE2__
      const __m128i wanted = _mm_set1_epi32(static_cast<int>(tag));
      const auto* halves = reinterpret_cast<const __m128i*>(tags);
      const __m128i same = _mm_packs_epi32(_mm_cmpeq_epi32(halves[0], wanted), _mm_cmpeq_epi32(halves[1], wanted));
      return _mm_movemask_epi8(_mm_packs_epi16(same, _mm_setzero_si128()));
#else
      unsigned places = 0;
      for (size_t i = 0; i < kPlaces; ++i) places |= unsigned{tags[i] == tag} << i;
      return places;
#endif
    }
    unsigned free_places() const { return places_of(0); }

    uint32_t tags[kPlaces];     // 0 where a place is free
    uint32_t numbers[kPlaces];  // each plus one
  };

  // A copy for loops, valid until the index grows.
  struct View {
    const Bucket* buckets;
    unsigned shift;  // from a tag to its home
  };

  explicit KeyIndex(Heap& heap) : heap_(heap) {}
  KeyIndex(const KeyIndex&) = delete;
  KeyIndex& operator=(const KeyIndex&) = delete;
  ~KeyIndex();

  static uint32_t tag_of(uint64_t hash) { return static_cast<uint32_t>(hash >> 32) | 1; }

  // What reserve() would take from the heap.
  size_t growth_for(size_t keys) const { return holds(keys) ? 0 : buckets_for(keys) * (sizeof(Bucket) + 1); }
  // Nothing below may be called before it.
  void reserve(size_t keys) {
    if (!holds(keys)) grow(buckets_for(keys));
  }
  const Bucket* home(uint32_t tag) const { return &buckets_[tag >> shift_]; }
  View view() const { return {buckets_.data(), shift_}; }

  // Calls `is_wanted(number)` for the entries that have this tag until it returns true, and returns whether it did.
  template <class Predicate>
  bool search(uint32_t tag, Predicate is_wanted) const {
    for (size_t at = tag >> shift_;; at = after(at)) {
      const Bucket& bucket = buckets_[at];
      for (unsigned left = bucket.places_of(tag); left; left &= left - 1) {
        if (is_wanted(bucket.numbers[std::countr_zero(left)] - 1)) return true;
      }
      if (bucket.free_places()) return false;
    }
  }
  void add(uint32_t tag, uint32_t number) {
    size_t at = tag >> shift_;
    while (!buckets_[at].free_places()) at = after(at);
    const size_t place = std::countr_zero(buckets_[at].free_places());
    buckets_[at].tags[place] = tag;
    buckets_[at].numbers[place] = number + 1;
  }
  // Removes the entry with this tag for which `is_wanted(number)` holds, which must be there. Returns its number.
  template <class Predicate>
  uint32_t remove(uint32_t tag, Predicate is_wanted) {
    for (size_t at = tag >> shift_;; at = after(at)) {
      for (unsigned left = buckets_[at].places_of(tag); left; left &= left - 1) {
        const uint32_t number = buckets_[at].numbers[std::countr_zero(left)] - 1;
        if (is_wanted(number)) return vacate(at, std::countr_zero(left)), number;
      }
    }
  }
  void clear();

  template <class Visitor>
  void for_each_number(Visitor visitor) const {
    for (const Bucket& bucket : buckets_) {
      for (unsigned left = bucket.free_places() ^ 0xff; left; left &= left - 1)
        visitor(bucket.numbers[std::countr_zero(left)] - 1);
    }
  }

 private:
  // With more, too many keys would be away from home.
  static constexpr size_t kMostKeysPerBucket = 5;

  static size_t buckets_for(size_t keys) { return std::max<size_t>(2, std::bit_ceil(keys / kMostKeysPerBucket + 1)); }
  bool holds(size_t keys) const { return keys < buckets_.size() * kMostKeysPerBucket; }
  size_t after(size_t at) const { return (at + 1) & (buckets_.size() - 1); }
  void grow(size_t bucket_count);
  void vacate(size_t at, size_t place);

  Heap& heap_;
  std::span<uint8_t> block_;
  std::span<Bucket> buckets_;
  unsigned shift_ = 0;
};

}  // namespace tq
