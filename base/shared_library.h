// A system library that is loaded when a query first needs it. Linking it would slow the start of every run.
#pragma once

#include <dlfcn.h>

#include <string>

#include "base/error.h"

namespace tq {

class SharedLibrary {
 public:
  // It stays loaded. Both throw RunError.
  explicit SharedLibrary(const char* name) : handle_(dlopen(name, RTLD_LAZY | RTLD_LOCAL)) {
    if (!handle_) throw RunError(std::string("this query needs a library that cannot be loaded: ") + dlerror());
  }
  void* find(const char* symbol) const {
    if (void* found = dlsym(handle_, symbol)) return found;
    throw RunError(std::string("this query needs a newer library: ") + dlerror());
  }

 private:
  void* handle_;
};

}  // namespace tq

// A function of the library, with the type that its header declares. It is looked up once.
#define TQ_SYMBOL(library, name)                                                           \
  [] {                                                                                     \
    static const auto function = reinterpret_cast<decltype(&name)>((library).find(#name)); \
    return function;                                                                       \
  }()
