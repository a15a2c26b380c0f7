#include "connections/transfer.h"

#include "types/time_zone.h"

namespace tq {
namespace {

constexpr uint8_t kPushFlag = 0x08;
// What scheduling alone can add to a host's reaction.
constexpr int64_t kReactionTime = kSecond / 1000;
// No two segments of a connection are taken to be further apart, so that sums of a few times cannot overflow.
constexpr int64_t kFarthestTime = kForever / 64;

}  // namespace

TimedSegment::TimedSegment(const Segment& segment, const Packet& packet, int64_t start)
    : Segment(segment), ts(std::clamp<int64_t>(saturated_subtract(packet.ts, start), 0, kFarthestTime)) {
  const Bytes header = transport_bytes(packet);
  ip_id = packet.layers.flags & kHasIpv4 ? load_be16(packet.data + packet.layers.network + 4) : 0;
  window = load_be16(header.data + 14);
  option_bytes = std::max(header[12] >> 4, 5) * 4 - 20;
  has_whole_options = header.has(20, option_bytes);
  // Most segments have no option but the clock, behind two bytes of padding.
  if (option_bytes == 12 && has_whole_options && load_be32(header.data + 20) == 0x0101080a) {
    has_clock = true;
    clock = load_be32(header.data + 24);
    echo = load_be32(header.data + 28);
    return;
  }
  enum Option : uint8_t { kEnd, kPadding, kMss, kScale, kAllowSack, kSack, kClock = 8 };
  for (Bytes rest = header.from(20).first(option_bytes); rest.size >= 2 && rest[0] != kEnd;) {
    const size_t size = rest[0] == kPadding ? 1 : rest[1];
    if (size == 0 || size > rest.size) break;
    if (rest[0] == kClock && size == 10) {
      has_clock = true;
      clock = load_be32(rest.data + 2);
      echo = load_be32(rest.data + 6);
    } else if (rest[0] == kSack && size >= 10) {
      const uint32_t begin = load_be32(rest.data + 2);
      const uint32_t end = load_be32(rest.data + 6);
      if (!seq_before(ack, end) && seq_before(begin, end)) duplicate_bytes = end - begin;
    } else if (rest[0] == kAllowSack) {
      allows_sack = true;
    } else if (rest[0] == kMss && size == 4) {
      mss = load_be16(rest.data + 2);
    } else if (rest[0] == kScale && size == 3) {
      shift = std::min<int>(rest[2], 14);
    }
    rest = rest.from(size);
  }
}

void RoundTrips::add(int64_t sample) {
  if (sample < 0) return;
  least = count ? std::min(least, sample) : sample;
  most = std::max(most, sample);
  recent = count ? std::min(sample, std::max(last, recent)) : sample;
  last = sample;
  total = saturated_add(total, sample);
  ++count;
}

void Transfer::add(const TimedSegment& segment, bool is_from_client, Transfer& reverse, Heap& heap) {
  if (segment.has(Segment::kRst)) return;
  if (segment.length > 0 || segment.has(Segment::kSyn)) {
    // A sender gives a repeat a new identifier, so this is one packet that the tap saw twice.
    if (segment.ip_id != 0 && segment.ip_id == last_id_ && segment.seq == last_seq_) return;
    last_id_ = segment.ip_id;
    last_seq_ = segment.seq;
  }
  if (segment.has(Segment::kSyn)) open(segment);
  if (segment.has(Segment::kAck)) reverse.acknowledge(segment, *this, heap);
  // Keep-alives and probes of a closed window are no data.
  const bool is_probe = segment.length == 1 && has_next_ && ((segment.seq + 1 == next_ && ack_ == next_) || is_zero_);
  if (is_probe) return;
  const int64_t seen = coverage_.seen();
  coverage_.add(segment, heap);
  if (segment.length == 0) return;

  const bool is_repeat = has_data_ && seq_before(segment.data_seq(), next_);
  const bool is_repair = is_repeat && add_repeat(segment, coverage_.seen() - seen, reverse);
  if (is_awaiting_echo_ && segment.has_clock && !seq_before(segment.echo, awaited_echo_)) {
    is_awaiting_echo_ = false;
    if (has_data_ && !was_short_ && !is_repeat && segment.echo == awaited_echo_) echoes_.add(segment.ts - echo_since_);
  } else if (is_awaiting_echo_ && segment.has_clock && !is_repeat) {
    echoes_.note_pending(segment.ts - echo_since_);
  }
  if (probe_.is_set && segment.ts >= probe_.since + near(reverse)) {
    // A sender holds back a small last part of the window, so as to send whole segments.
    const auto room = static_cast<int32_t>(probe_.edge - next_);
    is_window_full_ = room < static_cast<int32_t>(std::max(segment_size(), probe_.window / 4));
    probe_.is_set = false;
  }
  charge_wait(segment, is_repair, is_from_client, reverse);
  note_sent(segment, reverse);
  if (is_repair && (!is_repairing_ || seq_before(repair_end_, segment.data_end()))) repair_end_ = segment.data_end();
  is_repairing_ = (is_repair || is_repairing_) && seq_before(ack_, repair_end_);
  if (!std::exchange(has_turn_, true)) turn_time_ = segment.ts;
  reverse.has_turn_ = false;
}

void Transfer::open(const TimedSegment& syn) {
  // An answer to a repeat could be to either copy.
  is_timing_ = !std::exchange(has_syn_, true);
  timed_at_ = syn.ts;
  timed_end_ = syn.data_seq();
  if (!has_next_) next_ = syn.data_seq();
  has_next_ = true;
  offered_mss_ = syn.mss;
  reports_duplicates_ = syn.allows_sack;
  shift_ = static_cast<int8_t>(syn.shift);
  knows_shift_ = syn.shift >= 0 || syn.has_whole_options;
}

void Transfer::note_sent(const TimedSegment& segment, const Transfer& reverse) {
  was_pushed_ = segment.has(kPushFlag | Segment::kFin);
  // The path may allow less than the SYNs offered, which shows in segments that have more behind them.
  const uint32_t offered = offered_mss_ && reverse.offered_mss_ ? std::min(offered_mss_, reverse.offered_mss_) : 0;
  if (!full_size_ && offered > segment.option_bytes) full_size_ = offered - segment.option_bytes;
  if (!was_pushed_ && segment.length >= 500 && segment.length <= (offered ? offered : 1460))
    full_size_ = segment.length;
  // Offloading makes segments of several.
  was_short_ = was_pushed_ && (full_size_ ? segment.length % full_size_ != 0 : segment.length < segment_size());
  if (!has_data_ || seq_before(next_, segment.data_end())) {
    const bool is_all_new = !has_data_ || !seq_before(segment.data_seq(), next_);
    if (!is_timing_ && is_all_new && !is_stalled_) {
      is_timing_ = true;
      timed_at_ = segment.ts;
      timed_end_ = segment.data_end();
    }
    if (segment.data_seq() != next_) {
      gap_time_ = segment.ts;
      gap_clock_ = segment.clock;
    }
    next_ = segment.data_end();
  }
  has_next_ = has_data_ = true;
  last_time_ = std::max(last_time_, segment.ts);
}

bool Transfer::add_repeat(const TimedSegment& segment, int64_t new_bytes, const Transfer& reverse) {
  is_timing_ = false;
  const int64_t old_bytes = std::min<int64_t>(segment.length, next_ - segment.data_seq());
  if (new_bytes == 0) {
    // A mirror port can give a packet twice, sooner than any sender would.
    if (segment.data_end() == next_ && segment.ts - last_time_ < kReactionTime / 20) return false;
  } else {
    // It fills a gap. If it was sent before the segment that showed the gap, it was only overtaken.
    const bool is_older = segment.has_clock && seq_before(segment.clock, gap_clock_);
    const bool is_newer = segment.has_clock && seq_before(gap_clock_ + 1, segment.clock);
    const bool is_early = !is_stalled_ && segment.ts - gap_time_ < std::max(near(reverse) / 2, kReactionTime / 20);
    if (is_older || (is_early && !is_newer)) return false;
  }
  resent_ += old_bytes;
  // What was acknowledged had arrived. Its copy will be reported as a duplicate, if the receiver does that.
  lost_ += old_bytes;
  if (has_ack_ && !seq_before(ack_, segment.data_end()) && !reverse.reports_duplicates_) lost_ -= old_bytes;
  last_loss_at_ = segment.ts;
  return true;
}

void Transfer::acknowledge(const TimedSegment& segment, const Transfer& reverse, Heap& heap) {
  if (has_ack_ && seq_before(segment.ack, ack_)) return;
  if (is_timing_ && !seq_before(segment.ack, timed_end_)) {
    // Behind a gap, the wait was for the repair.
    if (!is_stalled_) far_.add(segment.ts - timed_at_);
    is_timing_ = false;
  }
  if (segment.has_clock && segment.clock != peer_clock_ && !is_awaiting_echo_) {
    is_awaiting_echo_ = true;
    awaited_echo_ = segment.clock;
    echo_since_ = segment.ts;
  }
  peer_clock_ = segment.clock;
  lost_ -= std::min<int64_t>(segment.duplicate_bytes, lost_);

  const bool is_outstanding = has_data_ && seq_before(segment.ack, next_);
  const bool advances = !has_ack_ || segment.ack != ack_;
  last_ack_at_ = segment.ts;
  if (advances) {
    // What is still unacknowledged has been under way since it was sent, at the latest with the last data.
    if (is_outstanding && far_.count && !is_stalled_)
      far_.note_pending(segment.ts - (is_timing_ ? timed_at_ : last_time_));
    is_stalled_ = false;
    if (!is_outstanding && (!has_ack_ || seq_before(ack_, next_))) {
      all_acknowledged_at_ = segment.ts;
      acknowledged_clock_ = segment.clock;
    }
    coverage_.acknowledge(segment.ack, heap);
    if (!is_outstanding) missed_before_stall_ = coverage_.missed();
  } else if (is_outstanding && segment.length == 0 && segment.window != 0 && !is_closed_) {
    is_stalled_ = true;
  }
  note_window(segment, reverse);
}

void Transfer::note_window(const TimedSegment& segment, const Transfer& reverse) {
  const bool is_known = knows_window(reverse);
  if (has_ack_ && has_data_ && is_known && !probe_.is_set) probe_ = {segment.ts, ack_ + window_, window_, true};
  const bool is_scaled = is_known && shift_ >= 0 && reverse.shift_ >= 0 && !segment.has(Segment::kSyn);
  has_ack_ = true;
  ack_ = segment.ack;
  window_ = segment.window << (is_scaled ? reverse.shift_ : 0);
  const bool is_zero = window_ == 0 && !segment.has(Segment::kSyn | Segment::kFin);
  zero_windows_ += is_zero && !is_zero_;
  is_zero_ = is_zero;
  const bool is_closed =
      is_zero || (is_known && window_ < segment_size() && !segment.has(Segment::kSyn | Segment::kFin));
  if (is_closed_ && !is_closed) opened_at_ = segment.ts;
  is_closed_ = is_closed;
}

bool Transfer::knows_window(const Transfer& reverse) const {
  const auto offers_none = [](const Transfer& side) { return side.knows_shift_ && side.shift_ < 0; };
  return (knows_shift_ && reverse.knows_shift_) || offers_none(*this) || offers_none(reverse);
}

int64_t Transfer::near(const Transfer& reverse) const {
  if (!echoes_.count) return reverse.far_.least;
  return reverse.far_.count ? std::min(echoes_.least, reverse.far_.least) : echoes_.least;
}

std::optional<Transfer::RoundTripTimes> Transfer::round_trip(const Transfer& reverse) const {
  if (!far_.count || (!echoes_.count && !reverse.far_.count)) return std::nullopt;
  // An echo also holds the time for which the sender had nothing to send, so it tells only where the tap is far from
  // it.
  const bool is_echoed = echoes_.count && near(reverse) > far_.least;
  const int64_t least = near(reverse);
  const int64_t mean = far_.mean() + (is_echoed ? echoes_.mean() : least);
  return RoundTripTimes{far_.least + least, mean,
                        std::max({mean, far_.most + least, is_echoed ? far_.least + echoes_.most : 0})};
}

// A loss slows the sender for many round trips, and steady loss for good.
bool Transfer::is_lossy(int64_t now, const Transfer& reverse) const {
  constexpr int64_t kRecoveryTrips = 20;
  constexpr int64_t kBytesForOneLost = 200;
  return lost_ > 0 && ((now - last_loss_at_) / kRecoveryTrips < least_round_trip(reverse) ||
                       lost_ * kBytesForOneLost > coverage_.seen());
}

int64_t Transfer::recent_round_trip(const Transfer& reverse) const {
  const int64_t least = near(reverse);
  return far_.recent + (least > far_.least ? std::max(echoes_.recent, least) : least);
}

// Packets that wait in a queue show that the path is full.
bool Transfer::has_queue(const Transfer& reverse) const {
  const int64_t least = least_round_trip(reverse);
  return recent_round_trip(reverse) - least > least / 3 + 2 * kReactionTime;
}

Transfer::Cause Transfer::cause_while_busy(int64_t now, const Transfer& reverse) const {
  if (!has_ack_) return is_lossy(now, reverse) ? kLoss : kUnknown;
  // A queue fills any window. It shows in a steady flow, where a small window leaves pauses.
  const int64_t trip = recent_round_trip(reverse);
  const bool is_steady = now - last_time_ < std::max(trip / 4, (trip - least_round_trip(reverse)) / 2);
  // So does a gap, since the window cannot move past it.
  const bool has_gap = is_stalled_ || is_repairing_;
  if (is_window_full_ && !has_gap && !(is_steady && has_queue(reverse))) return kReceiver;
  if (has_queue(reverse)) return kPath;
  if (is_lossy(now, reverse)) return kLoss;
  return knows_window(reverse) ? kPath : kUnknown;
}

void Transfer::charge_after_trip(Cause cause, int64_t time, int64_t trip) {
  charge(kPath, std::min(time, trip));
  charge(cause, time - trip);
}

void Transfer::charge_wait(const TimedSegment& segment, bool is_repair, bool is_from_client, const Transfer& reverse) {
  const int64_t now = segment.ts;
  const bool takes_turn = reverse.has_turn_;
  if (!has_data_) {
    if (takes_turn && !is_from_client) charge(kServer, now - reverse.last_time_ - near(reverse));
    last_time_ = now;
    return;
  }
  const int64_t wait = now - last_time_;
  const int64_t trip = least_round_trip(reverse);
  if (is_repair && wait > 2 * recent_round_trip(reverse)) return charge_timeout(now, reverse);
  if (is_repair) return charge(has_queue(reverse) ? kPath : kLoss, wait);

  // The sender was free to go on, and did not, if all was acknowledged and the window was open.
  const int64_t closed_until = is_closed_ ? now : std::clamp(opened_at_, last_time_, std::max(now, last_time_));
  // A segment that echoes an older clock left before that was so, and has waited in a queue.
  const bool is_acknowledged =
      has_ack_ && !seq_before(ack_, next_) && !(segment.has_clock && seq_before(segment.echo, acknowledged_clock_));
  const int64_t free_at = std::max(all_acknowledged_at_, closed_until) + near(reverse);
  // One that was in the middle of a write may be further away than the least round trip says, as behind a proxy.
  const bool was_idle =
      is_acknowledged && now - free_at > kReactionTime + (was_pushed_ ? trip / 2 : recent_round_trip(reverse));
  if (closed_until > last_time_) {
    charge(kReceiver, (was_idle ? closed_until : now) - last_time_);
    return charge(kSender, was_idle ? now - closed_until : 0);
  }
  if (!was_idle && (!was_short_ || (is_window_full_ && !takes_turn)))
    return charge(cause_while_busy(now, reverse), wait);
  if (takes_turn) return charge_turn(now, is_from_client, reverse);
  if (was_short_) return charge(kSender, wait);
  // After a full segment, a silence can also be a timeout for data that was lost before the tap.
  if (is_lossy(now, reverse)) return charge(kLoss, wait);
  charge(was_pushed_ ? kSender : is_window_full_ ? kReceiver : kUnknown, wait);
}

// Acknowledgments go on while a queue empties, and the path is full until they stop.
void Transfer::charge_timeout(int64_t now, const Transfer& reverse) {
  const int64_t emptying = std::clamp<int64_t>(last_ack_at_ - last_time_, 0, 2 * recent_round_trip(reverse));
  charge_after_trip(kLoss, now - last_time_, has_queue(reverse) ? emptying : 0);
}

// While the other side sends, or has yet to ask, the time is not this direction's.
void Transfer::charge_turn(int64_t now, bool is_from_client, const Transfer& reverse) {
  if (is_from_client) charge_after_trip(kServer, reverse.turn_time_ - last_time_, reverse.near(*this));
  charge_after_trip(is_from_client ? kSender : kServer, now - reverse.last_time_, near(reverse));
}

void Transfer::finish(int64_t end, bool is_from_client, const Transfer& reverse) {
  if (is_closed_) return charge(kReceiver, end - last_time_);
  charge(has_ack_ ? kPath : kUnknown, near(reverse));
  if (is_from_client && reverse.has_turn_)
    return charge_after_trip(kServer, reverse.turn_time_ - last_time_, reverse.near(*this));
  if (has_ack_ && !seq_before(ack_, next_))
    charge(has_queue(reverse) || !is_lossy(end, reverse) ? kPath : kLoss, all_acknowledged_at_ - last_time_);
}

}  // namespace tq
