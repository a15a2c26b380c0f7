// Tells a source to end, and wakes it if it is waiting for input.
#pragma once

#include <sys/eventfd.h>

#include <atomic>

#include "base/descriptor.h"

namespace tq {

class StopSignal {
 public:
  StopSignal() {
    if (!event_) throw file_error("eventfd", "create");
  }

  // Safe from any thread, and from a signal handler.
  void raise() {
    raised_ = true;
    eventfd_write(event_.get(), 1);
  }
  bool is_raised() const { return raised_.load(std::memory_order_relaxed); }
  // Readable once raised.
  int descriptor() const { return event_.get(); }

 private:
  Descriptor event_{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
  std::atomic<bool> raised_ = false;
};

}  // namespace tq
