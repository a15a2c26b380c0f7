// File descriptors, and the errors of calls on them.
#pragma once

#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <string>
#include <utility>

#include "base/error.h"

namespace tq {

// Owns a descriptor, or none if it is negative.
class Descriptor {
 public:
  explicit Descriptor(int fd = -1) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(other.release()) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor() {
    if (fd_ >= 0) close(fd_);
  }

  int get() const { return fd_; }
  int release() { return std::exchange(fd_, -1); }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_;
};

// "PATH: cannot ACTION: CAUSE", with the cause in errno.
inline RunError file_error(const std::string& path, const char* action) {
  const char* cause = std::strerror(errno);
  return RunError{path + ": cannot " + action + ": " + cause};
}

}  // namespace tq
