// Which vector instructions to use. A kernel that has a vector form keeps a portable one beside it.
#pragma once

#include <cstdlib>
#include <string_view>

namespace tq {

// TQ_CPU=portable in the environment forbids them, so that the tests can take each path.
inline bool may_use_avx2() {
#ifdef __x86_64__
  static const bool allowed = [] {
    const char* choice = std::getenv("TQ_CPU");  // NOLINT(concurrency-mt-unsafe): nothing sets the environment
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2") &&
           !(choice && std::string_view(choice) == "portable");
  }();
  return allowed;
#else
  return false;
#endif
}

#ifdef __x86_64__
template <class Body>
[[gnu::target("avx2,bmi,bmi2"), gnu::flatten]] auto run_with_avx2(Body body) {
  return body();
}
#endif

// Runs the best form of `body` that the processor allows. Its loops marked `omp simd` are vectorized in each form. It
// should capture by value, so that the compiler knows that its stores change none of what it captures.
template <class Body>
auto with_best_vectors(Body body) {
#ifdef __x86_64__
  if (may_use_avx2()) return run_with_avx2(body);
#endif
  return body();
}

// GCC takes a lambda that only prefetches for one with no effect, and drops its calls.
inline void prefetch(const void* address) {
  __builtin_prefetch(address);
  asm volatile("");
}

constexpr size_t kCacheLine = 64;

inline void prefetch_bytes(const void* start, size_t size) {
  for (size_t at = 0; at < size; at += kCacheLine) prefetch(static_cast<const char*>(start) + at);
  prefetch(static_cast<const char*>(start) + size - 1);
}

// For each turn of a loop that waits for another thread.
inline void pause_in_spin() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#endif
}

// The same value, of which the compiler now knows nothing.
template <class T>
T opaque(T value) {
  asm("" : "+r"(value));
  return value;
}

}  // namespace tq
