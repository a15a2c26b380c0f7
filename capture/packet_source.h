// The sources that capture/ offers: files, and live interfaces.
#pragma once

#include "base/budget.h"
#include "capture/index/capture_index.h"
#include "capture/input_paths.h"
#include "types/time_zone.h"

namespace tq {

// Which packets to take.
struct Limits {
  std::string filter;  // in libpcap's syntax
  std::optional<uint64_t> count;
  TimeRange range;
  std::optional<int64_t> duration;  // from the range's start, or else from the first packet
  int64_t lateness = kSecond;
};

class PacketSource : public Source {
 public:
  // The kinds of interface known before the first packet is delivered.
  virtual std::vector<Origin> first_origins() const = 0;
  // The time of the first packet, once that has been delivered.
  virtual int64_t first_time() const = 0;
  // Whether stop() made it leave input unread.
  virtual bool was_cut_off() const = 0;
};

// What a source draws on. Raising `stop` does what Source::stop() does, and also ends the wait to open a pipe.
struct SourceContext {
  Budget& budget;
  Report& report;
  StopSignal& stop;
  size_t threads = 1;
  size_t lanes_per_thread = 1;

  size_t lanes() const { return threads * lanes_per_thread; }
};

struct FileOptions {
  std::vector<InputPath> inputs;
  std::optional<RecordFormat> records;
  TimeRange needed;  // packets outside it change no result, so an index may pass over them
  std::string temp_dir;
  std::optional<IndexSearch> search;  // nor do the packets that this does not want
};

// Throws RunError for an input that is missing or foreign, or UsageError for a wrong filter.
std::unique_ptr<PacketSource> open_files(FileOptions options, const Limits& limits, const SourceContext& context);

}  // namespace tq
