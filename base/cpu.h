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
    return __builtin_cpu_supports("avx2") && !(choice && std::string_view(choice) == "portable");
  }();
  return allowed;
#else
  return false;
#endif
}

}  // namespace tq
