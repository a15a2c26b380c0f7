// Deletes the oldest of a run's rotated files, once they are too old or, together, too large.
//
// A name does not prove who made a file. So each pattern of paths has a ledger beside its files, which outlasts the
// run, and only a file that is in it, and has not been changed or replaced since, is ever deleted.
#pragma once

#include <deque>
#include <list>
#include <optional>

#include "base/report.h"

namespace tq {

struct RetentionLimits {
  std::optional<int64_t> age;  // since a file was last written
  std::optional<uint64_t> size;

  bool any() const { return age || size; }
};

// Nothing here throws: a file that cannot be noted or deleted is warned of, and the run goes on.
class Retention {
 public:
  Retention(RetentionLimits limits, Report& report) : limits_(limits), report_(report) {}

  // Takes over the files that earlier runs noted for this pattern. Returns what to call with each complete new file.
  std::function<void(const std::string& path)> follow(const std::string& pattern);
  // Deletes what is due. It costs little if nothing is.
  void enforce();

 private:
  struct File {
    uint64_t inode = 0;
    uint64_t size = 0;
    int64_t written = 0;
    std::string name;  // below the ledger's folder

    bool operator==(const File&) const = default;
  };
  struct Ledger {
    std::string folder;  // empty, or with its last slash
    std::string path;
    std::deque<File> files;  // oldest first
    size_t stale_lines = 0;

    std::optional<File> look_at(const std::string& name) const;
  };

  void load(Ledger& ledger);
  void note(Ledger& ledger, const std::string& path);
  void forget_missing();
  void delete_oldest(Ledger& ledger);
  void rewrite(Ledger& ledger);
  static std::string line_of(const File& file);

  RetentionLimits limits_;
  Report& report_;
  std::list<Ledger> ledgers_;
  uint64_t size_ = 0;
  int64_t next_check_ = 0;  // of whether the files are still there
};

}  // namespace tq
