// Framing: finding the records in a file's bytes. One framer reads one file, from its first byte.
#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "base/report.h"
#include "capture/bytes/input_memory.h"
#include "types/row_input.h"
#include "types/source.h"

namespace tq {

// Longer records are taken for damage.
constexpr size_t kLargestRecord = 4 << 20;

// Keeps origins alive until the run ends.
class Origins {
 public:
  explicit Origins(InputMemory& input_memory) : reservation_(input_memory) {}

  const Origin* add(Origin origin) {
    charge(sizeof origin + origin.file.size() + origin.interface_name.size());
    if (!is_known_link_type(origin.link_type) && origin.link_type != kLinkRawRecord) has_unknown_link_ = true;
    return &origins_.emplace_back(std::move(origin));
  }
  // For what origins point to.
  void charge(size_t bytes) { reservation_.grow_to(reservation_.size() + bytes); }
  const std::deque<Origin>& all() const { return origins_; }
  // Safe from any thread.
  bool has_unknown_link() const { return has_unknown_link_; }

 private:
  InputReservation reservation_;
  std::deque<Origin> origins_;
  std::atomic<bool> has_unknown_link_ = false;
};

struct FramerContext {
  std::string file;
  Origins& origins;
  Report& report;
};

// Where a framer puts packets.
struct PacketRoom {
  Packet* next = nullptr;
  Packet* end = nullptr;
  uint64_t number = 0;      // of the last packet
  uint64_t wire_bytes = 0;  // the sum of their lengths

  bool is_full() const { return next == end; }
  void add(const uint8_t* data, uint32_t caplen, uint32_t len, int64_t ts, const Origin* origin, uint64_t annex = 0) {
    next++->set(data, caplen, len, ts, origin, ++number, annex);
    wire_bytes += len;
  }
};

// Where a framer lists plain packets. Its loop works on a copy, which the stores to the arrays cannot alias.
struct ListRoom {
  FrameList list;
  size_t capacity = 0;
  uint64_t wire_bytes = 0;
  int64_t last_time = 0;
  int64_t signs = 0;  // negative if some time, or some step from one to the next, is

  // Whether packets from there can be added.
  bool admit(const Origin* origin) {
    if (list.count == 0) list.origin = origin;
    return list.origin == origin;
  }
  void add(const uint8_t* data, uint32_t caplen, uint32_t len, int64_t ts) {
    list.starts[list.count] = static_cast<int32_t>(data - list.base);
    list.caplens[list.count] = caplen;
    list.lengths[list.count] = len;
    list.times[list.count++] = ts;
    wire_bytes += len;
    signs |= ts | static_cast<int64_t>(static_cast<uint64_t>(ts) - static_cast<uint64_t>(last_time));
    last_time = ts;
  }
};

class PacketBuffer;

class Framer {
 public:
  virtual ~Framer() = default;

  // Adds the whole records that start `bytes` to `room`, until that is full or it finds damage. Returns the size of
  // what it has dealt with, which exceeds `bytes` if it wants to skip more.
  virtual size_t frame(Bytes bytes, PacketRoom& room) = 0;
  // As frame(), but only for the plain records that start `bytes`. Whatever it leaves goes to frame(). kPacketSlack
  // bytes can be read after `bytes`.
  virtual size_t list_plain(Bytes /*bytes*/, ListRoom& /*room*/) { return 0; }
  // For a format whose records are not in the file, in place of frame(): takes a block, which is empty at the end, and
  // fills the buffer. If it returns true, it is called again with none.
  virtual bool decode(std::optional<Bytes> /*block*/, PacketBuffer& /*buffer*/) { return false; }
  // The file ends with bytes that frame() left. Returns whether that is normal.
  virtual bool accept_tail(Bytes /*tail*/) { return false; }

  size_t wanted = 0;        // frame() can do nothing more with fewer bytes than this
  std::string damage;       // why nothing can be read beyond what frame() has dealt with
  bool saw_header = false;  // set at anything that must not be skipped: what later records depend on, or a drop count
  int64_t last_time = 0;    // for records that have none
};

// The framer for a file that starts with these bytes, or null if more of them are needed to tell. Throws
// ForeignFileError.
std::unique_ptr<Framer> detect_format(Bytes start, bool is_whole_file, const FramerContext& context);

// Each returns null if the file is not in its format.
std::unique_ptr<Framer> make_pcap_framer(Bytes start, const FramerContext& context);
std::unique_ptr<Framer> make_pcapng_framer(Bytes start, const FramerContext& context);
std::unique_ptr<Framer> make_erf_framer(Bytes start, const FramerContext& context);
std::unique_ptr<Framer> make_record_framer(const RecordFormat& format, const FramerContext& context);
std::unique_ptr<Framer> make_row_framer(const RowInput& input, const FramerContext& context, InputMemory& input_memory);
// ERF has no magic number. This many bytes hold the header of the second record, if the first is plausible.
size_t bytes_to_tell_erf(Bytes start);

template <bool kBigEndian, class T>
T load_ordered(const uint8_t* from) {
  if constexpr (!kBigEndian) return load<T>(from);
  if constexpr (sizeof(T) == 2) return load_be16(from);
  if constexpr (sizeof(T) == 4) return load_be32(from);
  return static_cast<T>(load_be64(from));
}

}  // namespace tq
