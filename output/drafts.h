// Any number of complete files that wait to be put in place. Without commit(), they are removed.
#pragma once

#include <functional>
#include <vector>

#include "base/output_file.h"
#include "base/spill_file.h"

namespace tq {

class Drafts {
 public:
  // Their names wait in `file`.
  explicit Drafts(SpillFile& file) : file_(file) {}
  Drafts(const Drafts&) = delete;
  ~Drafts();

  void add(const OutputFile::Draft& draft);
  // Throws RunError.
  void commit();

 private:
  void for_each(const std::function<void(const char* name, const char* target)>& visitor);

  SpillFile& file_;
  std::vector<SpillFile::Block> blocks_;
  std::string pending_;  // names and targets, each ended by a zero
};

}  // namespace tq
