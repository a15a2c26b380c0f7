#include "base/budget.h"

#include <fmt/core.h>

#include "base/error.h"

namespace tq {

void Budget::charge(size_t bytes, std::string_view owner) {
  if (used_.fetch_add(bytes) + bytes <= limit_) return;
  used_ -= bytes;
  throw RunError(
      fmt::format("{} needs more than the {} MiB that --memory leaves for state\n"
                  "hint: raise --memory, or keep less: filter earlier, or use a shorter window or range, or fewer keys",
                  owner, limit_ >> 20));
}

}  // namespace tq
