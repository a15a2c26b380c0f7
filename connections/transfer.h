// One direction of a TCP connection: how much it carried, and what its sender was waiting for meanwhile.
//
// The time from each segment of data to the next is given to one cause, once that next one shows what ended the wait.
// The tap may be anywhere on the path, so an acknowledgment that passes it can move the sender only a `near` round trip
// later: from the tap to the sender and back. docs/slow.md states the rules.
#pragma once

#include <array>

#include "base/saturate.h"
#include "connections/coverage.h"

namespace tq {

// A segment with what its header says besides.
struct TimedSegment : Segment {
  // At least 16 bytes of the TCP header must have been captured.
  TimedSegment(const Segment& segment, const Packet& packet, int64_t start);

  int64_t ts;       // since `start`, which is that of its connection
  uint16_t ip_id;   // 0 in IPv6
  uint32_t window;  // not scaled
  uint32_t option_bytes;
  uint32_t mss = 0;
  int shift = -1;          // -1 if it offers no scaling
  bool has_whole_options;  // the snap length cut off none
  bool allows_sack = false;
  bool has_clock = false;  // RFC 7323
  uint32_t clock = 0;
  uint32_t echo = 0;
  uint32_t duplicate_bytes = 0;  // that its sender says that it got twice: RFC 2883
};

// Samples of a part of the round trip. It starts as zeros.
struct RoundTrips {
  void add(int64_t sample);
  // The sample under way has taken this long already. A queue that grows shows here long before the sample ends.
  void note_pending(int64_t time) { recent = std::max(recent, time); }
  int64_t mean() const { return count ? total / count : 0; }

  int64_t count;
  int64_t total;
  int64_t least;
  int64_t most;
  int64_t last;
  int64_t recent;  // one long sample alone does not raise it, since that may be a delayed acknowledgment
};

// It starts as zeros, and must be cleared.
class Transfer {
 public:
  enum Cause : uint8_t { kReceiver, kLoss, kPath, kSender, kServer, kUnknown, kCauses };

  // A segment of this direction. It is also an acknowledgment for `reverse`.
  void add(const TimedSegment& segment, bool is_from_client, Transfer& reverse, Heap& heap);
  // Accounts for the time after the last data. `end` is the time of the connection's last packet.
  void finish(int64_t end, bool is_from_client, const Transfer& reverse);
  void clear(Heap& heap) { coverage_.clear(heap); }

  struct RoundTripTimes {
    int64_t least;
    int64_t mean;
    int64_t most;
  };
  // Nothing unless both parts were seen.
  std::optional<RoundTripTimes> round_trip(const Transfer& reverse) const;
  bool has_data() const { return has_data_; }
  int64_t missed() const { return is_stalled_ ? missed_before_stall_ : coverage_.missed(); }
  int64_t bytes() const { return coverage_.seen() + missed(); }
  int64_t lost() const { return std::max<int64_t>(0, lost_); }
  int64_t resent() const { return resent_; }
  int64_t zero_windows() const { return zero_windows_; }
  int64_t time_for(Cause cause) const { return times_[cause]; }

 private:
  // What the sender can have known when it sent the last segment.
  struct Probe {
    int64_t since;
    uint32_t edge;
    uint32_t window;
    bool is_set;
  };

  void open(const TimedSegment& syn);
  void acknowledge(const TimedSegment& segment, const Transfer& reverse, Heap& heap);
  void note_window(const TimedSegment& segment, const Transfer& reverse);
  // Returns whether the network made the sender send it.
  bool add_repeat(const TimedSegment& segment, int64_t new_bytes, const Transfer& reverse);
  void note_sent(const TimedSegment& segment, const Transfer& reverse);
  void charge_wait(const TimedSegment& segment, bool is_repair, bool is_from_client, const Transfer& reverse);
  void charge_timeout(int64_t now, const Transfer& reverse);
  void charge_turn(int64_t now, bool is_from_client, const Transfer& reverse);
  Cause cause_while_busy(int64_t now, const Transfer& reverse) const;
  void charge(Cause cause, int64_t time) { times_[cause] = saturated_add(times_[cause], std::max<int64_t>(time, 0)); }
  // The first `trip` of the time is the path's.
  void charge_after_trip(Cause cause, int64_t time, int64_t trip);

  int64_t near(const Transfer& reverse) const;
  int64_t least_round_trip(const Transfer& reverse) const { return far_.least + near(reverse); }
  int64_t recent_round_trip(const Transfer& reverse) const;
  bool is_lossy(int64_t now, const Transfer& reverse) const;
  bool has_queue(const Transfer& reverse) const;
  bool knows_window(const Transfer& reverse) const;
  uint32_t segment_size() const { return full_size_ ? full_size_ : 1200; }

  // What was sent.
  Coverage coverage_;
  uint32_t next_;       // after the highest number
  uint32_t gap_clock_;  // of the last segment that came behind a gap
  int64_t gap_time_;
  int64_t last_time_;  // of the last data
  int64_t turn_time_;  // of the first data since the other side's last
  uint32_t full_size_;
  uint32_t offered_mss_;
  uint16_t last_id_;  // of the last SYN or data
  uint32_t last_seq_;
  uint32_t repair_end_;
  int8_t shift_;
  bool has_syn_;
  bool knows_shift_;
  bool has_next_;
  bool has_data_;
  bool has_turn_;   // it has sent data since the other side did
  bool was_short_;  // its last data left a segment unfilled
  bool was_pushed_;
  bool is_repairing_;        // a repair was unacknowledged when its last data left
  bool reports_duplicates_;  // its SYN allowed selective acknowledgments

  // What the receiver said.
  bool has_ack_;
  bool is_stalled_;  // it has repeated an acknowledgment that leaves data out
  bool is_window_full_;
  bool is_closed_;  // its window has no room for a segment
  bool is_zero_;
  uint32_t ack_;
  uint32_t window_;
  uint32_t acknowledged_clock_;  // of the segment that acknowledged all
  int64_t last_ack_at_;
  int64_t all_acknowledged_at_;
  int64_t opened_at_;
  Probe probe_;

  // One segment at a time is timed to its acknowledgment, and one acknowledgment to its echo.
  bool is_timing_;
  bool is_awaiting_echo_;
  uint32_t timed_end_;
  uint32_t peer_clock_;
  uint32_t awaited_echo_;
  int64_t timed_at_;
  int64_t echo_since_;
  RoundTrips far_;
  RoundTrips echoes_;

  int64_t last_loss_at_;
  int64_t resent_;
  int64_t lost_;
  int64_t missed_before_stall_;
  int64_t zero_windows_;
  std::array<int64_t, kCauses> times_;
};

}  // namespace tq
