// The error for a file in no format that tq reads.
#pragma once

#include "base/error.h"

namespace tq {

class ForeignFileError : public RunError {
 public:
  using RunError::RunError;

  // As a warning that the file was left out.
  std::string as_skipped() const {
    const std::string message = what();
    return message.substr(0, message.find('\n')) + "; skipped";
  }
};

}  // namespace tq
