// A system library that is loaded when a query first needs it. Linking it would slow the start of every run.
#pragma once

#include <dlfcn.h>

#include <atomic>
#include <string>

#include "base/error.h"

namespace tq {

class SharedLibrary {
 public:
  // It stays loaded, and takes about `resident` bytes of memory once it is in use. Both throw RunError.
  SharedLibrary(const char* name, size_t resident) : handle_(dlopen(name, RTLD_LAZY | RTLD_LOCAL)) {
    if (!handle_) throw RunError(std::string("this query needs a library that cannot be loaded: ") + dlerror());
    resident_ += resident;
  }
  void* find(const char* symbol) const {
    if (void* found = dlsym(handle_, symbol)) return found;
    throw RunError(std::string("this query needs a newer library: ") + dlerror());
  }

  // Of all that this process has loaded.
  static size_t resident_bytes() { return resident_.load(std::memory_order_relaxed); }

 private:
  static inline std::atomic<size_t> resident_ = 0;
  void* handle_;
};

}  // namespace tq

// A function of the library, with the type that its header declares. It is looked up once.
#define TQ_SYMBOL(library, name)                                                           \
  [] {                                                                                     \
    static const auto function = reinterpret_cast<decltype(&name)>((library).find(#name)); \
    return function;                                                                       \
  }()
