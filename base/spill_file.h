// A temporary file of compressed blocks.
//
// The file has no name and only its owner may read it, so nothing is left behind however the process ends. It is
// created by the first append. Not thread-safe.
#pragma once

#include <string>

#include "base/bytes.h"
#include "base/report.h"

namespace tq {

class SpillFile {
 public:
  struct Block {
    uint64_t offset = 0;
    uint32_t stored_size = 0;
    uint32_t size = 0;
  };

  SpillFile(std::string folder, Report& report) : folder_(std::move(folder)), report_(report) {}
  SpillFile(const SpillFile&) = delete;
  SpillFile& operator=(const SpillFile&) = delete;
  ~SpillFile();

  // Both throw RunError, naming the folder and the cause.
  Block append(Bytes bytes);
  // Replaces the contents of `out`.
  void read(const Block& block, std::string& out);

 private:
  [[noreturn]] void fail(std::string_view action, std::string_view cause) const;

  std::string folder_;
  Report& report_;
  int descriptor_ = -1;
  uint64_t size_ = 0;
};

}  // namespace tq
