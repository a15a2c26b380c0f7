#include "connections/zeek_connection.h"

#include "base/saturate.h"
#include "types/time_zone.h"

namespace tq {
namespace {

// Zeek's defaults: for an answer to a SYN, for stragglers after a close, and after a FIN that is a side's first packet.
constexpr int64_t kAttemptDelay = 5 * kSecond;
constexpr int64_t kCloseDelay = 5 * kSecond;
constexpr int64_t kPartialCloseDelay = 3 * kSecond;
// The number of a SYN or a RST that is further off than this is not believed.
constexpr int64_t kLongestJump = 1 << 20;

}  // namespace

bool ZeekConnection::is_ended_by(const Segment& segment) const {
  if (!segment.has(Segment::kSyn)) return false;
  const End& own = ends_[segment.side];
  if (segment.has(Segment::kAck)) return ends_[1 - segment.side].phase == Phase::Inactive && own.start != segment.seq;
  // Both ends may open at once, and a tap may put a SYN behind its answer.
  const Phase peer = ends_[1 - segment.side].phase;
  return is_finished_ || (own.start != segment.seq && (own.phase != Phase::Inactive || peer != Phase::SynSent));
}

void ZeekConnection::open(Side originator, bool is_flipped, int64_t ts) {
  *this = {};
  originator_ = static_cast<uint8_t>(originator);
  first_time_ = last_time_ = ts;
  if (is_flipped) write(originator, '^');
}

void ZeekConnection::write(Side side, char letter) {
  if (history_size_ < sizeof history_)
    history_[history_size_++] = side == originator_ ? letter : static_cast<char>(letter | 0x20);
}

bool ZeekConnection::write_once(Side side, char letter) {
  const uint8_t bit = letter == 'D'   ? 1
                      : letter == 'A' ? 2
                                      : 4 << std::string_view("SFRIQ").find(letter == 'H' ? 'S' : letter);
  const bool had = ends_[side].letters & bit;
  ends_[side].letters |= bit;
  if (!had) write(side, letter);
  return had;
}

void ZeekConnection::count(Side side, Counted event) {
  uint32_t times = ++ends_[side].counts[event];
  while (times > 1 && times % 10 == 0) times /= 10;
  if (times == 1) write(side, "TWG"[event]);
}

void ZeekConnection::note_gap(Side side) { count(side, kGap); }

void ZeekConnection::note_flags(const Segment& segment) {
  const auto flags = static_cast<uint8_t>(segment.flags & Segment::kControl);
  if (flags == 0) [[likely]] {
    if (segment.length || segment.has(Segment::kAck)) write_once(segment.side, segment.length ? 'D' : 'A');
  } else if (!std::has_single_bit(flags)) {
    write_once(segment.side, segment.has(Segment::kFin) && segment.has(Segment::kRst) ? 'I' : 'Q');
  } else {
    const char letter = flags == Segment::kFin       ? 'F'
                        : flags == Segment::kRst     ? 'R'
                        : segment.has(Segment::kAck) ? 'H'
                                                     : 'S';
    const uint32_t number = segment.seq + (flags == Segment::kFin ? segment.length : 0);
    const bool is_new = number != std::exchange(ends_[segment.side].flagged[flags / 2], number);
    if (write_once(segment.side, letter) && is_new) write(segment.side, letter);
  }
}

void ZeekConnection::note_numbers(const Segment& segment) {
  End& own = ends_[segment.side];
  End& peer = ends_[1 - segment.side];
  if (own.phase == Phase::Inactive || (segment.has(Segment::kSyn) && segment.seq != own.start && !own.has_closed)) {
    own.start = segment.data_seq() - 1;
    own.last = 1;
    own.acked = 0;
  }
  if (segment.has(Segment::kAck) && peer.phase == Phase::Inactive) {
    peer.start = segment.ack - 1;
  } else if (segment.has(Segment::kAck) && !segment.has(Segment::kRst) && segment.ack != 0) {
    peer.acked = std::max(peer.acked, peer.position_of(segment.ack));
  }
  const uint32_t end =
      (segment.has(Segment::kRst) ? segment.data_seq() : segment.data_end()) + segment.has(Segment::kFin);
  const int64_t advance = own.position_of(end) - own.last;
  own.has_fin |= segment.has(Segment::kFin);
  if (own.phase == Phase::Reset || (segment.has(Segment::kSyn | Segment::kRst) && std::abs(advance) > kLongestJump))
    return;
  if (advance <= 0 && segment.length) count(segment.side, kResent);
  own.last += std::max<int64_t>(advance, 0);
}

void ZeekConnection::change_phase(const Segment& segment, int64_t clock) {
  End& own = ends_[segment.side];
  End& peer = ends_[1 - segment.side];
  const Phase was = own.phase;
  const bool is_originator = segment.side == originator_;
  if (was == Phase::Inactive && segment.has(Segment::kSyn)) {
    // If the answer was captured first, the SYN completes the handshake.
    own.phase = !is_originator || peer.phase == Phase::Established ? Phase::Established
                : segment.has(Segment::kAck)                       ? Phase::SynAckSent
                                                                   : Phase::SynSent;
    if (!is_originator && peer.phase == Phase::SynSent) peer.phase = Phase::Established;
    if (is_originator) attempt_ends_ = saturated_add(clock, kAttemptDelay);
  } else if (was == Phase::Inactive && (is_originator || segment.length || peer.phase != Phase::SynSent)) {
    own.phase = segment.has(Segment::kAck) && peer.phase == Phase::Established ? Phase::Established : Phase::Partial;
  }
  was_established_ |= own.phase == Phase::Established && peer.phase == Phase::Established;
  if (was == Phase::Reset || !segment.has(Segment::kFin | Segment::kRst)) return;
  // A RST after both FINs, or between them, is part of an ordinary close.
  if (was == Phase::Closed && (peer.phase == Phase::Closed || !segment.has(Segment::kRst))) return;
  own.before = was;
  own.phase = segment.has(Segment::kRst) ? Phase::Reset : Phase::Closed;
  if (own.phase == Phase::Closed && peer.phase == Phase::Reset && peer.before == Phase::Closed)
    peer.phase = Phase::Closed;
  note_close(segment.side, clock);
}

void ZeekConnection::note_close(Side side, int64_t clock) {
  End& own = ends_[side];
  const End& peer = ends_[1 - side];
  own.has_closed = true;
  is_finished_ |= own.phase == Phase::Reset || peer.has_closed || peer.phase == Phase::Inactive;
  if (is_finished_ || own.before == Phase::Inactive)
    close_ends_ = saturated_add(clock, is_finished_ ? kCloseDelay : kPartialCloseDelay);
}

int64_t ZeekConnection::extend(int64_t clock, int64_t memory) {
  const bool is_attempt = attempt_ends_ && ends_[1 - originator_].phase == Phase::Inactive;
  deadline_ = close_ends_ ? close_ends_ : is_attempt ? attempt_ends_ : saturated_add(clock, memory);
  return deadline_ += deadline_ == 0;
}

int64_t ZeekConnection::add_tcp(const Segment& segment, bool has_window, int64_t ts, int64_t clock, int64_t memory) {
  const End& own = ends_[segment.side];
  const End& peer = ends_[1 - segment.side];
  note_flags(segment);
  if (!has_window && !segment.has(Segment::kRst) && peer.phase != Phase::Closed && own.phase != Phase::Reset)
    count(segment.side, kZeroWindow);
  if (!own.has_closed || !peer.has_closed) last_time_ = std::max(last_time_, ts);
  note_numbers(segment);
  if (own.phase != Phase::Established || segment.has(Segment::kControl)) change_phase(segment, clock);
  return extend(clock, memory);
}

int64_t ZeekConnection::add_datagram(const Segment& segment, bool has_history, int64_t ts, int64_t clock,
                                     int64_t memory) {
  End& own = ends_[segment.side];
  if (has_history) write_once(segment.side, 'D');
  own.phase = Phase::Established;
  own.last = std::max<int64_t>(own.last, 1) + segment.length;
  last_time_ = std::max(last_time_, ts);
  return extend(clock, memory);
}

int64_t ZeekConnection::size(Side side) const {
  const End& own = ends_[side];
  return std::max<int64_t>(0, std::max(own.last, own.acked) - 1 - own.has_fin);
}

std::string_view ZeekConnection::state(uint8_t proto) const {
  const Phase asker = ends_[originator_].phase;
  const Phase answerer = ends_[1 - originator_].phase;
  const auto lacks_start = [](Phase phase) { return phase == Phase::Inactive || phase == Phase::Partial; };
  if (proto == kProtoUdp) return lacks_start(asker) ? "SHR" : lacks_start(answerer) ? "S0" : "SF";
  if (proto != kProtoTcp) return "OTH";
  if (answerer == Phase::Reset) {
    const bool is_refused =
        asker == Phase::SynSent || asker == Phase::SynAckSent || (asker == Phase::Reset && size(0) + size(1) == 0);
    return is_refused ? "REJ" : lacks_start(asker) ? "RSTRH" : "RSTR";
  }
  if (asker == Phase::Reset) {
    const bool was_only_syn = history().starts_with('S') && history().find_first_of("HAFGIQR") == history().find('R');
    return !lacks_start(answerer) ? "RSTO" : was_only_syn ? "RSTOS0" : "OTH";
  }
  if (asker == Phase::Closed) return answerer == Phase::Closed ? "SF" : lacks_start(answerer) ? "SH" : "S2";
  if (answerer == Phase::Closed) return lacks_start(asker) ? "SHR" : "S3";
  if (asker == Phase::SynSent && answerer == Phase::Inactive) return "S0";
  return asker == Phase::Established && answerer == Phase::Established ? "S1" : "OTH";
}

}  // namespace tq
