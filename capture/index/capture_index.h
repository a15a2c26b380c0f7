// Tribeca's coarse index, and what a reader may pass over with it. A file is cut into stretches of records. Each has
// its earliest and its latest time, so the index is right for files that are out of order, and a filter of the
// addresses and ports in it.
#pragma once

#include <atomic>
#include <limits>
#include <optional>
#include <vector>

#include "capture/bytes/blocks.h"
#include "types/endpoint_keys.h"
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

// A run's search for addresses and ports.
struct IndexSearch {
  const EndpointSearch& endpoints;
  uint64_t (*decoding)();              // filters made under another decoding of packets may lack keys
  std::atomic<uint64_t>& passed_over;  // counts the packets that were not read
};

struct Stretch {
  uint64_t end = 0;      // offset in the decompressed file; a stretch starts where the one before ends
  uint64_t packets = 0;  // in the file up to there
  int64_t earliest = std::numeric_limits<int64_t>::max();
  int64_t latest = std::numeric_limits<int64_t>::min();
  int64_t last_time = 0;   // of the last packet up to there
  uint64_t must_read = 0;  // 1 if it holds a header, a drop count or damage

  // From version 2 on.
  uint64_t wire_bytes = 0;   // in the file up to there
  int64_t most_behind = 0;   // of its packets, behind the latest time that came before them in the file
  uint64_t filter_size = 0;  // 0 if it has no filter
  uint64_t filter_hash = 0;
};

class CaptureIndex {
 public:
  static constexpr std::string_view kSuffix = ".tqi";

  struct Request {
    const RecordFormat* records = nullptr;
    TimeRange range;                      // packets outside it may be passed over
    const IndexSearch* search = nullptr;  // and so may those that this does not want
  };
  // The index inside the file, or else beside it. One that is stale or damaged gives a warning, and nothing.
  static std::optional<CaptureIndex> find(const InputFile& file, const Blocks& blocks, const Request& request,
                                          Report& report);

  struct Jump {
    uint64_t offset = 0;
    uint64_t packets_before = 0;
    uint64_t wire_bytes_before = 0;
    int64_t latest_time = std::numeric_limits<int64_t>::min();  // of what is passed over
    int64_t last_time = 0;
    bool is_end = false;
    // The packets are in the range, and only the search does not want them. So they are counted, and move the clock.
    bool is_in_range = false;
  };
  // Where to go on, if the record at `offset` starts a run of stretches that need not be read. The packets of other
  // files come between those of this one that are later than `alone_until`.
  std::optional<Jump> jump_from(uint64_t offset, int64_t alone_until) const;
  // Times, about `every` bytes apart, at which all the packets before are earlier and none after is.
  std::vector<int64_t> clean_cuts(uint64_t every) const;

 private:
  bool is_out_of_range(const Stretch& stretch) const;
  bool only_moves_clock(const Stretch& stretch) const;

  Request request_;
  std::vector<Stretch> stretches_;
  std::vector<bool> is_unwanted_;  // by the search, for each stretch
};

}  // namespace tq
