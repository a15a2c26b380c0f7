// What a TCP segment's numbers say, given those before it. The meanings are Wireshark 4.0's, as the section "TCP
// Analysis" of its User's Guide gives them.
#pragma once

#include "base/cpu.h"
#include "base/heap.h"
#include "connections/segment.h"

namespace tq {

struct TcpFindings {
  // The declaration of `tcp` reads these bits by number.
  enum Flag : uint16_t {
    kRetransmission = 1 << 0,  // of any kind
    kFastRetransmission = 1 << 1,
    kSpuriousRetransmission = 1 << 2,
    kOutOfOrder = 1 << 3,
    kLostSegment = 1 << 4,
    kAckLostSegment = 1 << 5,
    kDuplicateAck = 1 << 6,
    kKeepAlive = 1 << 7,
    kKeepAliveAck = 1 << 8,
    kWindowUpdate = 1 << 9,
    kWindowFull = 1 << 10,
    kZeroWindow = 1 << 11,
    kZeroWindowProbe = 1 << 12,
    kZeroWindowProbeAck = 1 << 13,
    kReusedPorts = 1 << 14,
  };

  int64_t flags = 0;
  bool is_resent = false;
  int64_t window = 0;  // scaled
  int64_t scale = 0;   // the multiplier; -1 if it is unknown, and -2 if there is none
  std::optional<int64_t> ack_rtt;
  std::optional<int64_t> initial_rtt;
  std::optional<int64_t> rto;
  std::optional<int64_t> bytes_in_flight;
  std::optional<int64_t> duplicate_ack_number;
};

// The segments of one direction that are not yet acknowledged, in order of their ends. It starts as zeros.
class Unacknowledged {
 public:
  struct Sent {
    uint32_t seq;
    uint32_t end;
    int64_t ts;
  };

  bool empty() const { return first_ == last_; }
  // From the lowest number to the highest, less the acknowledged bytes between needless repeats and the rest.
  uint32_t span() const;
  bool covers(uint32_t seq, uint32_t end) const;
  // When the first segment from `seq` on was sent.
  std::optional<int64_t> time_of(uint32_t seq) const;

  // Starts to fetch the ends at which the next segments work.
  void fetch() const {
    prefetch(sent_ + first_);
    prefetch(sent_ + last_);
  }
  void add(const Sent& sent, Heap& heap);
  // Forgets what `ack` covers. Returns when the segment that ends just there was first sent.
  std::optional<int64_t> acknowledge(uint32_t ack);
  void clear(Heap& heap);

 private:
  static constexpr size_t kMostSegments = 16384;

  // The few that can hold the bytes up to `end`.
  std::span<const Sent> ending_from(uint32_t end) const;

  Sent* sent_ = nullptr;
  uint16_t first_ = 0;
  uint16_t last_ = 0;
  uint16_t capacity_ = 0;
  bool has_ack_ = false;
  uint32_t lowest_ = 0;
  uint32_t highest_ack_ = 0;
};

// It starts as zeros, and must be cleared.
class TcpAnalysis {
 public:
  // `header` is the TCP header, of which at least 16 bytes were captured.
  TcpFindings add(const Segment& segment, Bytes header, int64_t ts, Heap& heap);
  // The side has sent a fragment, which does not tell how long its segment is.
  void add_fragment(Side side) { from_[side].follows_fragment = true; }
  void fetch() const {
    for (const Direction& each : from_) each.unacknowledged.fetch();
  }
  void clear(Heap& heap);

 private:
  enum class Scaling : uint8_t { Unknown, None, Shifted };
  static constexpr size_t kMostSackBlocks = 4;

  struct Direction {
    Unacknowledged unacknowledged;
    int64_t last_time = 0;
    int64_t next_time = 0;    // when `next` last rose
    uint32_t next = 0;        // after the highest number sent
    uint32_t contiguous = 0;  // after the numbers sent with no gap that the peer has yet to pass
    uint32_t syn_seq = 0;
    uint32_t ack = 0;
    uint32_t duplicate_acks = 0;
    uint16_t window = 0;
    uint16_t last_flags = 0;  // its findings
    Scaling scaling = Scaling::Unknown;
    uint8_t shift = 0;
    uint8_t sack_count = 0;
    bool has_sent = false;
    bool follows_fragment = false;
    bool has_acknowledged = false;
    bool was_syn = false;       // its last segment, whose window is not scaled
    bool has_open_gap = false;  // one has come since the peer's last acknowledgment
    bool is_unseen = false;     // the peer has acknowledged more than it sent, and it has sent nothing new since
    std::array<std::array<uint32_t, 2>, kMostSackBlocks> sacks{};

    int64_t scale() const { return scaling == Scaling::Shifted ? 1 << shift : scaling == Scaling::None ? -2 : -1; }
    uint32_t scaled_window() const { return uint32_t{window} << (scaling == Scaling::Shifted && !was_syn ? shift : 0); }
  };

  static void read_options(const Segment& segment, Bytes header, Direction& own, Direction& peer);
  static uint16_t classify_window(const Segment& segment, uint16_t window, Direction& own, Direction& peer);
  uint16_t classify_repeat(const Segment& segment, int64_t ts, const Direction& own, const Direction& peer) const;
  static std::optional<int64_t> bytes_in_flight(const Segment& segment, const Direction& own, const Direction& peer);

  Direction from_[2];
  int64_t syn_time_ = 0;
  int64_t initial_rtt_ = 0;
  bool has_syn_ = false;
};

}  // namespace tq
