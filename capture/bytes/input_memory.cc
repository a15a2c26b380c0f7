#include "capture/bytes/input_memory.h"

#include <fmt/core.h>

#include "base/error.h"

namespace tq {

void InputMemory::hold(size_t bytes) {
  const std::lock_guard lock(mutex_);
  budget_.charge(bytes, "reading the input");
  held_ += bytes;
}

void InputMemory::take(size_t bytes, std::string_view purpose) {
  const std::lock_guard lock(mutex_);
  if (used_ + bytes > held_) {
    try {
      budget_.charge(used_ + bytes - held_, purpose);
    } catch (const RunError&) {
      throw RunError(fmt::format("{} needs {} MiB or more, which --memory does not leave\nhint: raise --memory",
                                 purpose, ((used_ + bytes) >> 20) + 1));
    }
    held_ = used_ + bytes;
  }
  used_ += bytes;
}

void InputMemory::give_back(size_t bytes) {
  const std::lock_guard lock(mutex_);
  used_ -= bytes;
}

}  // namespace tq
