// The two directions of a TCP connection: puts the segments of each in order, and each byte once.
//
// A segment that comes early is held until the gap before it is filled or given up. If the reader can take segments
// later than their packets, one is also held until the bytes that it acknowledges have been read, so that a response
// follows its request even where the tap swapped them.
#pragma once

#include <map>

#include "base/saturate.h"
#include "connections/kept_packet.h"
#include "connections/segment.h"
#include "types/time_zone.h"

namespace tq {

class StreamReader {
 public:
  // A segment's place in the two streams.
  struct Place {
    Side side = 0;
    int64_t position = 0;
    std::optional<int64_t> received;  // as in ParseContext
    uint32_t ack = 0;
  };

  virtual ~StreamReader() = default;
  virtual void read(const Place& place, Bytes bytes, bool is_cut, const Carrier& carrier) = 0;
  virtual void miss(const Place& place, uint64_t count, bool is_cut, const Carrier& carrier) = 0;
  virtual void finish(const Place& place, const Carrier& carrier) = 0;
  // Bytes that cannot be read in their stream: for now if they are `ahead` of it by so many, else for good.
  virtual void read_alone(const Place& place, Bytes bytes, int64_t ahead, const Carrier& carrier) = 0;
  // For a stream whose start was not seen: whether a message starts with these bytes; and that none need where it does.
  virtual Fit fit_as_start(Bytes bytes, const Packet& packet) = 0;
  virtual void start_anywhere(Side side) = 0;
  virtual bool is_between_messages(Side side) const = 0;
  virtual void save_row(std::pmr::string& into) = 0;

  // Whether it can take a segment while the packet of another is being added, or none.
  bool takes_late = false;
  bool takes_other_side = true;
};

class TcpStreams {
 public:
  // How long a gap may stay open, and how long once the bytes are known to have reached their receiver.
  static constexpr int64_t kPatience = 120 * kSecond;
  static constexpr int64_t kGrace = kSecond;

  explicit TcpStreams(Heap& heap) : from_{Direction(heap), Direction(heap)}, heap_(heap) {}

  // A SYN has shown that the side's data starts at `seq`.
  void synchronize(Side side, uint32_t seq);
  bool is_anchored(Side side) const { return from_[side].is_anchored; }
  void add(const Segment& segment, Bytes captured, const Carrier& carrier, StreamReader& reader);
  uint32_t seq_at(Side side, int64_t position) const { return from_[side].origin + static_cast<uint32_t>(position); }

  // The clock at the oldest segment that is held, and when that must stop; kForever if there is none.
  int64_t waiting_since() const { return since_; }
  int64_t deadline() const { return std::min(grace_ends_, saturated_add(since_, kPatience)); }
  // Gives up the gaps that are due at `clock`; all of them for kForever.
  void expire(int64_t clock, StreamReader& reader);

 private:
  struct Early {
    Segment segment;
    KeptPacket kept;
    Bytes captured;  // of the payload, in `kept`
    // The segments of both sides, in the order in which they came.
    Early* older = nullptr;
    Early* newer = nullptr;
  };
  // Positions count bytes from `origin`.
  struct Direction {
    explicit Direction(Heap& heap) : early(&heap) {}
    int64_t position_of(uint32_t seq) const {
      return next + static_cast<int32_t>(seq - origin - static_cast<uint32_t>(next));
    }

    int64_t start = 0;  // where reading began
    int64_t next = 0;
    int64_t acknowledged = 0;
    int64_t waived = 0;  // the other side no longer waits for the bytes before this
    uint32_t origin = 0;
    uint32_t early_bytes = 0;
    uint8_t doubtful_zeros = 0;  // at `next`, which may be a frame's padding
    bool has_origin = false;
    bool is_anchored = false;  // `next` is settled
    bool is_finished = false;
    std::pmr::map<int64_t, Early> early;
  };

  StreamReader::Place place_of(const Segment& segment, int64_t position) const;
  bool is_ready(const Segment& segment, int64_t position, const StreamReader& reader) const;
  bool is_hopeless() const;
  void take(const Segment& segment, Bytes captured, const Carrier& carrier, StreamReader& reader);
  void hold(const Segment& segment, int64_t position, const Carrier& carrier, StreamReader& reader);
  void anchor(Side side, int64_t position, bool starts_message, StreamReader& reader);
  void deliver(const Segment& segment, int64_t position, Bytes captured, const Carrier& carrier, StreamReader& reader);
  void release_first(Side side, const Carrier* filler, StreamReader& reader);
  void drain(Side side, const Carrier* filler, StreamReader& reader);
  void give_up_gap(Side side, const Carrier* filler, StreamReader& reader);
  Side note_oldest();

  Direction from_[2];
  Heap& heap_;
  Early* oldest_ = nullptr;
  Early* newest_ = nullptr;
  int64_t since_ = kForever;
  int64_t grace_ends_ = kForever;
};

}  // namespace tq
