// Tribeca's coarse index: a file as stretches of records, each with its earliest and latest time. As it holds both,
// it is right for files that are out of order. docs/index.md describes the stored form.
#pragma once

#include <limits>
#include <optional>
#include <vector>

#include "capture/bytes/input_file.h"
#include "types/source.h"

namespace tq {

// From `from` up to but not including `to`.
struct TimeRange {
  int64_t from = std::numeric_limits<int64_t>::min();
  int64_t to = std::numeric_limits<int64_t>::max();

  bool operator==(const TimeRange&) const = default;
  bool is_bounded() const { return *this != TimeRange{}; }
  bool contains(int64_t time) const { return time >= from && (time < to || to == TimeRange{}.to); }
};

struct Stretch {
  uint64_t end = 0;      // offset in the decompressed file; a stretch starts where the one before ends
  uint64_t packets = 0;  // in the file up to there
  int64_t earliest = std::numeric_limits<int64_t>::max();
  int64_t latest = std::numeric_limits<int64_t>::min();
  int64_t last_time = 0;   // of the last packet up to there
  uint64_t must_read = 0;  // 1 if it holds a header, a drop count or damage
};

// Ties an index to the file that it was made from. All zero for an index inside its file.
struct FileIdentity {
  uint64_t size = 0;
  int64_t modified = 0;
  uint64_t ends_hash = 0;

  static FileIdentity of(const InputFile& file);
  bool operator==(const FileIdentity&) const = default;
};

class TimeIndex {
 public:
  static constexpr std::string_view kSuffix = ".tqi";

  // The index inside the file, or else beside it. One that is stale or damaged gives a warning, and nothing.
  static std::optional<TimeIndex> find(const InputFile& file, const std::string& embedded, const RecordFormat* records,
                                       Report& report);
  static std::string serialize(const std::vector<Stretch>& stretches, const FileIdentity& identity,
                               const RecordFormat* records);

  struct Jump {
    uint64_t offset = 0;
    uint64_t packets_before = 0;
    int64_t latest_time = std::numeric_limits<int64_t>::min();  // of what is passed over
    int64_t last_time = 0;
    bool is_end = false;
  };
  // Where to go on, if the record at `offset` starts a run of stretches with nothing in `range`.
  std::optional<Jump> jump_from(uint64_t offset, const TimeRange& range) const;
  // Times, about `every` bytes apart, at which all the packets before are earlier and none after is.
  std::vector<int64_t> clean_cuts(uint64_t every) const;

 private:
  std::vector<Stretch> stretches_;
};

}  // namespace tq
