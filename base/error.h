// The two ways in which a run fails. A message names the place and the cause, and has no trailing newline.
#pragma once

#include <stdexcept>

namespace tq {

// Input, output or memory failed: exit status 1.
class RunError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The command line or the query is wrong, and nothing was read or written: exit status 2.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace tq
