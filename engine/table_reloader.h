// Reads a live run's tables and lists of indicators again. The reading is done beside the run, which takes up all that
// was read at its next pause.
#pragma once

#include "engine/compiled.h"
#include "executor/execute.h"

namespace tq {

struct ReloadCounts {
  std::atomic<uint64_t> read = 0;
  std::atomic<uint64_t> failed = 0;
};

class TableReloader {
 public:
  TableReloader(const Query::Compiled& query, const RunOptions& options, Budget& budget, Report& report,
                ReloadCounts& counts);

  bool has_files() const { return !sources_.empty(); }
  // From one thread at a time.
  void read();
  void on_pause(Pause& pause);

 private:
  // A file that has been read, and is not yet in use.
  struct Version {
    std::shared_ptr<const LookupTable> table;  // if it is joined
    std::vector<std::function<void()>> replacements;
    size_t memory = 0;
  };
  struct Source {
    std::shared_ptr<const LookupTable> first;  // null for a list of indicators
    bool is_joined = false;
    std::shared_ptr<const LookupTable> joined;  // the version in use, if it is not the first
    size_t memory = 0;                          // that the version in use is charged
    std::optional<Version> next;
  };
  // A table and a list of indicators may be one file.
  using Key = std::pair<std::string, bool>;

  Version read_table(const Source& source, bool keeps_types, size_t memory_left) const;
  Version read_indicators(const std::string& path, size_t memory_left) const;
  Version read_file(const std::string& path, const Source& source) const;

  const Query::Compiled& query_;
  const RunOptions& options_;
  Budget& budget_;
  Report& report_;
  ReloadCounts& counts_;
  std::map<Key, Source> sources_;
  std::mutex mutex_;  // of each source's `next`
};

}  // namespace tq
