// The part of a bag that is on disk: runs of entries, each in order, which are merged to be read.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "base/heap.h"
#include "base/spill_file.h"

namespace tq {

// A word and its count, or an encoded value and its hash. Ordered by key, then by value.
struct BagEntry {
  uint64_t key = 0;
  Bytes value;
  uint64_t count = 0;
};

class SortedRuns {
 public:
  class Writer {
   public:
    Writer(bool has_values, SpillFile& file) : has_values_(has_values), file_(file) {}
    void write(const BagEntry& entry);

   private:
    friend class SortedRuns;
    void end_block();

    bool has_values_;
    SpillFile& file_;
    std::vector<SpillFile::Block> blocks_;
    std::string buffer_;
    uint64_t last_key_ = 0;
    uint64_t total_ = 0;
  };
  using Visitor = std::function<bool(const BagEntry&)>;

  SortedRuns(Heap& heap, bool has_values) : runs_(&heap), has_values_(has_values) {}

  void add(Writer& run, SpillFile& file);
  // Adds another's runs, which are in the same file.
  void share(const SortedRuns& other);
  // The sum of the counts.
  uint64_t total() const { return total_; }
  // Visits each distinct entry in order, while `visit` returns true.
  void for_each(SpillFile& file, const Visitor& visit);

 private:
  using Run = std::pmr::vector<SpillFile::Block>;

  void merge(std::span<const Run> runs, SpillFile& file, const Visitor& visit) const;
  void limit_runs(SpillFile& file);

  std::pmr::vector<Run> runs_;
  uint64_t total_ = 0;
  bool has_values_;
};

}  // namespace tq
