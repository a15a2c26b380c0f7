// What `conns` remembers of one connection, and the TCP rules for where connections end.
#pragma once

#include "types/cells.h"

namespace tq {

// The fields of one packet that matter to a connection. Those of TCP are zero if it is not TCP or they were cut off.
struct Segment {
  static constexpr int64_t kFin = 0x01;
  static constexpr int64_t kSyn = 0x02;
  static constexpr int64_t kRst = 0x04;
  static constexpr int64_t kAck = 0x10;

  bool from_low = false;  // sent by the lower of the two endpoints
  int64_t flags = 0;
  uint32_t seq = 0;
  uint32_t length = 0;

  bool is_opening() const { return (flags & (kSyn | kAck)) == kSyn; }
};

class Connection {
 public:
  void open(const Segment& first) {
    *this = {};
    const bool is_syn_ack = (first.flags & (Segment::kSyn | Segment::kAck)) == (Segment::kSyn | Segment::kAck);
    client_is_low_ = first.from_low != is_syn_ack;
    began_with_syn_ = first.is_opening();
    first_seq_ = first.seq;
  }

  bool is_from_client(const Segment& segment) const { return segment.from_low == client_is_low_; }

  // A SYN that does not repeat the first packet belongs to a new connection on the same ports.
  bool is_ended_by(const Segment& segment) const {
    return segment.is_opening() && !(began_with_syn_ && is_from_client(segment) && segment.seq == first_seq_);
  }

  // Notes a segment's data. Returns whether there was some, and none of it beyond what its side had sent.
  bool note_data(const Segment& segment) {
    const size_t side = segment.from_low;
    const uint32_t end = segment.seq + static_cast<uint32_t>((segment.flags & Segment::kSyn) != 0) + segment.length;
    const bool has_data = segment.length != 0;
    const bool is_old = has_sent_[side] & (static_cast<int32_t>(end - sent_[side]) <= 0);
    sent_[side] = has_data & !is_old ? end : sent_[side];
    has_sent_[side] |= has_data;
    return has_data & is_old;
  }

  // Notes a segment's flags. Returns whether the connection has just been reset, or finished by both sides.
  bool note_ending(const Segment& segment) {
    if (!(segment.flags & (Segment::kFin | Segment::kRst)) || finished_ == 3) return false;
    finished_ |= segment.flags & Segment::kRst ? 3 : 1 << segment.from_low;
    return finished_ == 3;
  }

 private:
  uint32_t first_seq_ = 0;
  uint32_t sent_[2] = {};  // the sequence number after each side's highest data
  bool has_sent_[2] = {};
  bool client_is_low_ : 1 = false;
  bool began_with_syn_ : 1 = false;
  uint8_t finished_ = 0;  // a bit for each side
};

}  // namespace tq
