// Where packets come from: the contract between capture/ and the executor.
#pragma once

#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "types/column.h"
#include "types/frame_list.h"

namespace tq {

// Packets that follow one another in the stream. They may be none, and any number more than a batch.
struct Chunk {
  uint64_t sequence = 0;  // the chunk's place in the stream: 0, 1, 2 ... across all the lanes, with no gaps
  std::span<Packet> packets;
  // If not null, the packets have not been written, and this stands for them.
  const FrameList* list = nullptr;
  // On a live interface: the clock moves on to this time after the packets, even if there are none.
  int64_t idle_clock = std::numeric_limits<int64_t>::min();
  // The source may now wait for input, so rows emitted so far should reach their reader.
  bool flush = false;
};

// An access to a source, with its own buffer, for one thread at a time.
class Lane {
 public:
  virtual ~Lane() = default;
  // The next chunk of the stream, valid until this lane's next call, or nothing at the end. Lanes are called at once
  // from their threads: they read in parallel where they can, and frame in turn. A call may wait for other lanes' calls
  // in progress, but never for another lane to be called. After a throw, the other lanes end.
  virtual std::optional<Chunk> next() = 0;
  // Says that the chunk is done with. It must come soon, as a live source cannot go on without its memory for long.
  virtual void release() {}
  // Says that the caller can deal with Chunk::list.
  virtual void allow_lists() {}
};

class Source {
 public:
  virtual ~Source() = default;
  // Called once for each chunk that is worked on at once, before any lane is read.
  virtual std::unique_ptr<Lane> open_lane() = 0;
  // Makes every lane end soon, because no more input is wanted. Safe from any thread.
  virtual void stop() = 0;
};

// How to frame a file of raw records of a declared type. Only one thread at a time may call its functions.
struct RecordFormat {
  std::string name;
  uint32_t link_type = kLinkRawRecord;
  size_t fixed_size = 0;  // 0 if `size_of` tells
  // The size of the record that starts these bytes; nothing if they are too few to tell.
  std::function<std::optional<int64_t>(Bytes start)> size_of;
  std::string sync;  // if not empty, each record starts with these bytes, and anything between records is noise
  // The times of up to a batch of records, valid until the next call. Some may be null.
  std::function<Column(std::span<const Bytes> records)> times_of;
};

}  // namespace tq
