// An interface as the kernel describes it: whether it is there and up, its receive queues, and its own drops.
#pragma once

#include "base/descriptor.h"
#include "base/report.h"

namespace tq {

class Link {
 public:
  // The name may be `any`, which is always up.
  Link(std::string name, Report& report);

  // The kernel's number for it; 0 for `any`, or if there is no such interface.
  unsigned index() const { return index_; }
  bool is_enabled() const;
  bool is_loopback() const;
  size_t receive_queues() const;

  // Warns when it goes down, comes back or is removed.
  void check();
  void report_gone(const std::string& reason);
  bool is_gone() const { return is_gone_; }
  // Adds to the report the packets that the device had no room for since the last call, and returns how many.
  uint64_t count_drops();

 private:
  // Negative, with errno set, if they cannot be read.
  int flags() const;
  uint64_t device_drops() const;

  std::string name_;
  Report& report_;
  Descriptor socket_;
  unsigned index_;
  uint64_t drops_ = device_drops();
  bool is_up_ = true;
  bool is_gone_ = false;
};

}  // namespace tq
