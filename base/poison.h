// Tells AddressSanitizer which bytes of tq's own pools are in use. In other builds these do nothing.
#pragma once

#include <cstddef>

#ifdef __has_feature
#if __has_feature(address_sanitizer)
#define TQ_POISONS 1
#endif
#endif
#if defined(__SANITIZE_ADDRESS__) && !defined(TQ_POISONS)
#define TQ_POISONS 1
#endif

#ifdef TQ_POISONS
#include <sanitizer/asan_interface.h>
#endif

namespace tq {

#ifdef TQ_POISONS
// The bytes that a pool leaves poisoned after each block, so that an overrun does not land in the next one.
constexpr size_t kRedZone = 16;

inline void poison(const void* start, size_t size) { __asan_poison_memory_region(start, size); }
inline void unpoison(const void* start, size_t size) { __asan_unpoison_memory_region(start, size); }
#else
constexpr size_t kRedZone = 0;

inline void poison(const void*, size_t) {}
inline void unpoison(const void*, size_t) {}
#endif

// Returns `block`, whose first `size` bytes may now be used.
inline void* unpoisoned(void* block, size_t size) {
  unpoison(block, size);
  return block;
}

}  // namespace tq
