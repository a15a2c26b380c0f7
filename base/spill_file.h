// A temporary file of blocks.
//
// The file has no name and only its owner may read it, so nothing is left behind however the process ends. It is
// created by the first append. Not thread-safe.
#pragma once

#include <string>

#include "base/bytes.h"
#include "base/descriptor.h"
#include "base/report.h"

namespace tq {

// Throws the error below.
Descriptor create_temporary_file(const std::string& folder);
RunError temporary_file_error(std::string_view action, const std::string& folder, std::string_view cause);

// The run was cancelled after its input had ended, so what it had spilled is given up.
class Interrupted : public RunError {
 public:
  Interrupted() : RunError("interrupted while spilled state was being read back") {}
};

class SpillFile {
 public:
  struct Block {
    uint64_t offset = 0;
    uint32_t stored_size = 0;  // less than `size` if it is compressed
    uint32_t size = 0;
  };

  SpillFile(std::string folder, Report& report) : folder_(std::move(folder)), report_(report) {}

  // Both throw RunError, naming the folder and the cause.
  Block append(Bytes bytes, bool compresses = true);
  // Replaces the contents of `out`. Throws Interrupted once the report says that the run is abandoned.
  void read(const Block& block, std::string& out);

 private:
  [[noreturn]] void fail(std::string_view action, std::string_view cause) const;

  std::string folder_;
  Report& report_;
  Descriptor file_;
  uint64_t size_ = 0;
};

}  // namespace tq
