// A connection as Zeek draws it: where it starts and ends, who originated it, and its `conn_state` and `history`.
//
// Zeek gives up sooner than `conns` does. An attempt that is not answered in 5 s is over, so what its sender sends
// later is another connection.
#pragma once

#include <string_view>

#include "connections/segment.h"

namespace tq {

// It starts as zeros.
class ZeekConnection {
 public:
  bool is_open() const { return deadline_ != 0; }
  // Whether the segment is the SYN of a new connection on the same ports.
  bool is_ended_by(const Segment& segment) const;
  void open(Side originator, bool is_flipped, int64_t ts);
  // `memory` is how long the connection may be silent. Each returns when it is over if no more packets come.
  int64_t add_tcp(const Segment& segment, bool has_window, int64_t ts, int64_t clock, int64_t memory);
  int64_t add_datagram(const Segment& segment, bool has_history, int64_t ts, int64_t clock, int64_t memory);
  void note_gap(Side side);

  Side originator() const { return originator_; }
  int64_t duration() const { return last_time_ - first_time_; }
  // The payload that the side sent; for TCP, by its sequence numbers.
  int64_t size(Side side) const;
  // Whether the side's bytes are all acknowledged, in a connection whose handshake was seen.
  bool is_acknowledged(Side side) const { return was_established_ && ends_[side].acked >= ends_[side].last; }
  bool was_established() const { return was_established_; }
  std::string_view state(uint8_t proto) const;
  std::string_view history() const { return {history_, history_size_}; }

 private:
  enum class Phase : uint8_t { Inactive, SynSent, SynAckSent, Partial, Established, Closed, Reset };
  // The letters that are written again at the 10th event, the 100th and so on.
  enum Counted : uint8_t { kResent, kZeroWindow, kGap };

  struct End {
    int64_t position_of(uint32_t seq) const {
      return last + static_cast<int32_t>(seq - start - static_cast<uint32_t>(last));
    }

    // Positions count from `start`, the number of its SYN.
    int64_t last;
    int64_t acked;
    uint32_t start;
    uint32_t flagged[3];  // the numbers of its latest SYN, FIN and RST
    uint32_t counts[3];
    uint8_t letters;  // a bit for each that it has had
    Phase phase;
    Phase before;
    bool has_fin;
    bool has_closed;
  };

  void write(Side side, char letter);
  // Returns whether the side had it before.
  bool write_once(Side side, char letter);
  void count(Side side, Counted event);
  void note_flags(const Segment& segment);
  void note_numbers(const Segment& segment);
  void change_phase(const Segment& segment, int64_t clock);
  void note_close(Side side, int64_t clock);
  int64_t extend(int64_t clock, int64_t memory);

  End ends_[2];
  int64_t first_time_;
  int64_t last_time_;
  int64_t deadline_;
  int64_t attempt_ends_;  // both are 0 while they are not set
  int64_t close_ends_;
  char history_[44];
  uint8_t history_size_;
  uint8_t originator_;
  bool was_established_;
  bool is_finished_;
};

}  // namespace tq
