// Where a connection starts and ends, and which of its ends is the client. `conns` and the tracker share these rules.
#pragma once

#include "connections/segment.h"
#include "types/time_zone.h"

namespace tq {

// What the first packet says of its sender when it is no part of a handshake: by its protocol, else by its ports.
// `sample.bytes` may be empty.
Speaker guess_speaker(const PayloadSample& sample);
// Whether the sender is the client by the ports alone.
Speaker speaker_by_ports(uint16_t sport, uint16_t dport);

// All zeros until open().
class Connection {
 public:
  // `speaker` matters only if the segment has no SYN. If that is unknown too, the sender is the client.
  void open(const Segment& first, Speaker speaker) {
    *this = {};
    const bool is_client = first.has(Segment::kSyn) ? !first.has(Segment::kAck) : speaker != Speaker::Server;
    client_ = first.side ^ static_cast<Side>(!is_client);
  }

  Side client() const { return client_; }
  bool is_from_client(const Segment& segment) const { return segment.side == client_; }
  bool has_spoken(Side side) const { return spoken_ >> side & 1; }
  bool is_answered() const { return spoken_ == 3; }
  // Whether it was reset, or finished by both sides.
  bool is_closed() const { return finished_ == 3; }
  // The same, or finished by the only side that is seen.
  bool is_over() const { return finished_ && (finished_ & spoken_) == spoken_; }
  // Whether a SYN of either side has shown where this side's data starts.
  bool knows_start(Side side) const { return synchronized_ >> side & 1; }
  // The number of the side's SYN, or the one before the first that was seen of it.
  std::optional<uint32_t> base(Side side) const {
    return based_ >> side & 1 ? std::optional(bases_[side]) : std::nullopt;
  }

  // Whether the segment is a SYN of a new connection on the same ports.
  bool is_ended_by(const Segment& segment) const {
    if (!segment.has(Segment::kSyn)) return false;
    const std::optional<uint32_t> own = base(segment.side);
    // It is repeated, or the tap put it just behind the packets that it caused.
    if (own && *own - segment.seq <= (has_spoken(segment.side) ? 0 : segment.length)) return false;
    const std::optional<uint32_t> peer = base(1 - segment.side);
    if (segment.has(Segment::kAck)) return own && peer != segment.ack - 1;
    // Both ends may open at once.
    return own || finished_ || !has_syn(1 - segment.side);
  }

  // Whether note() would learn nothing from a segment that has none of the control flags.
  bool is_settled() const { return is_answered(); }
  // Whether note() could learn something from this segment.
  bool is_news(const Segment& segment) const {
    return !has_spoken(segment.side) | segment.has(Segment::kControl) | (segment.has(Segment::kAck) & (based_ != 3));
  }
  // Returns whether the connection has just closed.
  bool note(const Segment& segment) {
    const auto own = static_cast<uint8_t>(1 << segment.side);
    const auto peer = static_cast<uint8_t>(own ^ 3);
    if (segment.has(Segment::kSyn) || !(based_ & own)) bases_[segment.side] = segment.data_seq() - 1;
    if (segment.has(Segment::kAck) && !(based_ & peer)) bases_[1 - segment.side] = segment.ack - 1;
    based_ |= segment.has(Segment::kAck) ? 3 : own;
    spoken_ |= own;
    if (segment.has(Segment::kSyn)) {
      // A server that refused the SYN may accept its repeat.
      if (segment.has(Segment::kAck) && !(syns_ & own) && (syns_ & peer)) finished_ = 0;
      syns_ |= own;
      synchronized_ |= segment.has(Segment::kAck) && bases_[1 - segment.side] == segment.ack - 1 ? 3 : own;
    }
    if (!segment.has(Segment::kFin | Segment::kRst) || is_closed()) return false;
    finished_ |= segment.has(Segment::kRst) ? 3 : own;
    return is_closed();
  }

 private:
  bool has_syn(Side side) const { return syns_ >> side & 1; }

  uint32_t bases_[2] = {};
  uint8_t client_ = 0;
  // Each has a bit for each side.
  uint8_t spoken_ = 0;
  uint8_t finished_ = 0;
  uint8_t based_ : 2 = 0;
  uint8_t syns_ : 2 = 0;
  uint8_t synchronized_ : 2 = 0;
};

constexpr int64_t kShortMemory = 300 * kSecond;
constexpr int64_t kLongMemory = 24 * kHour;

// How long a connection is remembered after this segment, which it has noted: long if it is TCP and established.
inline int64_t memory_of(const Connection& connection, const Segment& segment) {
  const bool is_established =
      (segment.flags & (Segment::kSyn | Segment::kAck)) == Segment::kAck && !connection.is_over();
  return is_established ? kLongMemory : kShortMemory;
}

}  // namespace tq
