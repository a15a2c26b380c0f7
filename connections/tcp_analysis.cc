#include "connections/tcp_analysis.h"

#include "base/saturate.h"
#include "protocols/transport/tcp.h"

namespace tq {
namespace {

using Found = TcpFindings;

// A retransmission is fast if it comes this soon after duplicate acknowledgments.
constexpr int64_t kFastRetransmissionTime = 20'000'000;
// Without a handshake to time, a segment this soon after a later one is taken to be reordered.
constexpr int64_t kDefaultReorderTime = 3'000'000;

}  // namespace

std::span<const Unacknowledged::Sent> Unacknowledged::ending_from(uint32_t end) const {
  constexpr size_t kMostOverlapping = 8;
  const Sent* from = std::partition_point(sent_ + first_, sent_ + last_,
                                          [end](const Sent& sent) { return seq_before(sent.end, end); });
  return {from, std::min<size_t>(kMostOverlapping, sent_ + last_ - from)};
}

uint32_t Unacknowledged::span() const {
  const uint32_t whole = sent_[last_ - 1].end - lowest_;
  if (!has_ack_ || seq_before(highest_ack_, sent_[first_].end)) return whole;
  const std::span<const Sent> rest = ending_from(highest_ack_ + 1);
  if (rest.empty() || rest.data() == sent_ + first_) return whole;
  const uint32_t repeats_end = rest.data()[-1].end;
  const uint32_t rest_start = seq_before(rest[0].seq, highest_ack_) ? rest[0].seq : highest_ack_;
  return seq_before(repeats_end, rest_start) ? whole - (rest_start - repeats_end) : whole;
}

bool Unacknowledged::covers(uint32_t seq, uint32_t end) const {
  return std::ranges::any_of(ending_from(end), [seq](const Sent& sent) { return !seq_before(seq, sent.seq); });
}

std::optional<int64_t> Unacknowledged::time_of(uint32_t seq) const {
  std::optional<int64_t> earliest;
  for (const Sent& sent : ending_from(seq + 1)) {
    if (!seq_before(sent.seq, seq)) earliest = std::min(sent.ts, earliest.value_or(sent.ts));
  }
  return earliest;
}

void Unacknowledged::add(const Sent& sent, Heap& heap) {
  if (empty()) first_ = last_ = 0;
  if (last_ == capacity_) {
    const size_t count = last_ - first_;
    if (count > kMostSegments - kMostSegments / 4) return;
    const size_t capacity = std::clamp<size_t>(std::bit_ceil(count * 2), 4, kMostSegments);
    auto* moved = static_cast<Sent*>(heap.take(capacity * sizeof(Sent)));
    std::copy_n(sent_ + first_, count, moved);
    if (sent_) heap.give_back(sent_, capacity_ * sizeof(Sent));
    sent_ = moved;
    first_ = 0;
    last_ = static_cast<uint16_t>(count);
    capacity_ = static_cast<uint16_t>(capacity);
  }
  if (empty() || seq_before(sent.seq, lowest_)) lowest_ = sent.seq;
  Sent* place = sent_ + last_;
  if (!empty() && seq_before(sent.end, place[-1].end)) [[unlikely]] {
    place =
        std::partition_point(sent_ + first_, place, [&](const Sent& each) { return !seq_before(sent.end, each.end); });
    std::copy_backward(place, sent_ + last_, sent_ + last_ + 1);
  }
  *place = sent;
  ++last_;
}

std::optional<int64_t> Unacknowledged::acknowledge(uint32_t ack) {
  if (!std::exchange(has_ack_, true) || seq_before(highest_ack_, ack)) highest_ack_ = ack;
  std::optional<int64_t> ts;
  if (empty() || !seq_before(lowest_, ack)) return ts;
  for (; !empty() && !seq_before(ack, sent_[first_].end); ++first_) {
    if (sent_[first_].end == ack && !ts) ts = sent_[first_].ts;
  }
  if (empty()) return ts;
  Sent& oldest = sent_[first_];
  if (seq_before(oldest.seq, ack)) oldest.seq = ack;
  lowest_ = oldest.seq;
  return ts;
}

void Unacknowledged::clear(Heap& heap) {
  if (sent_) heap.give_back(sent_, capacity_ * sizeof(Sent));
  *this = {};
}

void TcpAnalysis::read_options(const Segment& segment, Bytes header, Direction& own, Direction& peer) {
  constexpr uint8_t kWindowScale = 3;
  constexpr uint8_t kSack = 5;
  constexpr uint8_t kLargestShift = 14;
  const size_t size = (header[12] >> 4) * size_t{4};
  const bool is_syn = segment.has(Segment::kSyn);
  own.sack_count = 0;
  // Most segments have no options, or only timestamps.
  if (!is_syn && (size <= 20 || (size == 32 && header.has(20, 4) && load_be32(header.data + 20) == 0x0101080a))) return;
  const Bytes options = header.first(size).from(20);
  Bytes blocks = find_tcp_option(options, kSack).value_or(Bytes{});
  for (; blocks.has(0, 8) && own.sack_count < kMostSackBlocks; blocks = blocks.from(8)) {
    own.sacks[own.sack_count++] = {load_be32(blocks.data), load_be32(blocks.data + 4)};
  }
  if (!is_syn) return;
  // Windows are scaled only if both SYNs ask.
  if (const Bytes scale = find_tcp_option(options, kWindowScale).value_or(Bytes{}); !scale.empty()) {
    own.shift = std::min(scale[0], kLargestShift);
    own.scaling = segment.has(Segment::kAck) && peer.scaling == Scaling::None ? Scaling::None : Scaling::Shifted;
  } else if (own.scaling == Scaling::Unknown && header.size >= size) {
    own.scaling = peer.scaling = Scaling::None;
  }
}

// All that does not concern repeated data.
uint16_t TcpAnalysis::classify_window(const Segment& segment, uint16_t window, Direction& own, Direction& peer) {
  const bool is_next = own.has_sent && segment.seq == own.next;
  if (segment.length == 1 && is_next && peer.has_sent && peer.window == 0) return Found::kZeroWindowProbe;
  uint16_t flags = 0;
  if (own.has_sent && seq_before(own.next, segment.seq) && !segment.has(Segment::kRst)) flags |= Found::kLostSegment;
  if (segment.has(Segment::kControl)) return flags;

  if (window == 0) flags |= Found::kZeroWindow;
  if (segment.length <= 1 && own.has_sent && segment.seq == own.next - 1) flags |= Found::kKeepAlive;
  if (segment.length > 0) {
    const bool fills = peer.scaling != Scaling::Unknown && segment.data_end() == peer.ack + peer.scaled_window();
    return fills ? flags | Found::kWindowFull : flags;
  }
  if (!is_next) return flags;
  if (window == 0) {
    if (own.window != 0 || !(peer.last_flags & Found::kZeroWindowProbe) || segment.ack - own.ack > 1) return flags;
    // Some receivers take the probe's byte.
    if (segment.ack != own.ack) peer.next = peer.contiguous = segment.ack;
    return flags | Found::kZeroWindowProbeAck;
  }
  if (segment.ack != own.ack) return flags;
  if (window != own.window) return flags | Found::kWindowUpdate;
  return flags | (peer.last_flags & Found::kKeepAlive ? Found::kKeepAliveAck : Found::kDuplicateAck);
}

// For a segment that takes sequence numbers, and is no keep-alive.
uint16_t TcpAnalysis::classify_repeat(const Segment& segment, int64_t ts, const Direction& own,
                                      const Direction& peer) const {
  const uint32_t end = segment.seq + segment.length;
  // Data may start with the byte of a probe.
  const bool is_behind =
      own.has_sent && seq_before(segment.seq, own.next) && !(segment.length > 1 && segment.seq == own.next - 1);
  if (segment.length > 0 && peer.has_acknowledged && !seq_before(peer.ack, end)) {
    return Found::kRetransmission | Found::kSpuriousRetransmission;
  }
  if (!is_behind) return 0;
  const bool is_asked_for = peer.duplicate_acks >= 2 && peer.ack == segment.seq;
  if (is_asked_for && saturated_subtract(ts, peer.last_time) < kFastRetransmissionTime)
    return Found::kRetransmission | Found::kFastRetransmission;
  const int64_t since_highest = saturated_subtract(ts, own.next_time);
  const bool is_soon = since_highest >= 0 && since_highest < (initial_rtt_ ? initial_rtt_ : kDefaultReorderTime);
  const bool is_last = own.next == end + static_cast<uint32_t>(segment.has(Segment::kSyn | Segment::kFin));
  if (is_soon && !is_last) return Found::kOutOfOrder;
  return Found::kRetransmission;
}

std::optional<int64_t> TcpAnalysis::bytes_in_flight(const Segment& segment, const Direction& own,
                                                    const Direction& peer) {
  int64_t bytes = own.unacknowledged.span();
  for (const auto& [left, right] : std::span(peer.sacks).first(peer.sack_count))
    bytes -= static_cast<int32_t>(right - left);
  bytes -= static_cast<int64_t>(segment.has(Segment::kSyn | Segment::kFin));
  return bytes > 0 && bytes < INT32_MAX ? std::optional(bytes) : std::nullopt;
}

TcpFindings TcpAnalysis::add(const Segment& segment, Bytes header, int64_t ts, Heap& heap) {
  Direction& own = from_[segment.side];
  Direction& peer = from_[1 - segment.side];
  const uint16_t window = load_be16(header.data + 14);
  const bool acknowledges = segment.has(Segment::kAck);
  const bool takes_number = segment.has(Segment::kSyn | Segment::kFin);
  if (segment.is_opening()) {
    syn_time_ = ts;
    has_syn_ = true;
  } else if (has_syn_ && !initial_rtt_ && acknowledges && !segment.has(Segment::kSyn)) {
    initial_rtt_ = saturated_subtract(ts, syn_time_);
  }

  // A server may answer a repeated SYN with another number.
  const bool renumbers = segment.has(Segment::kSyn) && own.has_sent && own.syn_seq != segment.seq;
  // A client that has taken the first answer ignores this one, and both sides go on with their numbers.
  if (renumbers && acknowledges && peer.has_acknowledged && segment.ack == peer.syn_seq + 1)
    return {.flags = Found::kReusedPorts, .window = window, .scale = own.scale()};
  if (segment.has(Segment::kSyn) || !own.has_sent) own.syn_seq = segment.data_seq() - 1;
  if (renumbers && !peer.has_acknowledged) {
    own.has_sent = false;
    own.unacknowledged.clear(heap);
  }
  if (std::exchange(own.follows_fragment, false) && seq_before(own.next, segment.seq))
    own.next = own.contiguous = segment.seq;
  Found found{.flags = classify_window(segment, window, own, peer) | (renumbers ? Found::kReusedPorts : 0)};
  peer.has_open_gap &= !acknowledges;
  if (found.flags & Found::kLostSegment) own.has_open_gap = true;
  if (found.flags & Found::kDuplicateAck) found.duplicate_ack_number = ++own.duplicate_acks;
  if (segment.ack != own.ack) own.duplicate_acks = 0;
  if (acknowledges && peer.has_sent && seq_before(peer.contiguous, segment.ack) && !peer.is_unseen &&
      !peer.follows_fragment) {
    found.flags |= Found::kAckLostSegment;
    peer.is_unseen = std::exchange(peer.contiguous, peer.next) == peer.next;
  }

  const uint32_t end = segment.seq + segment.length + static_cast<uint32_t>(takes_number);
  if (end != segment.seq) {
    const uint16_t repeat = found.flags & Found::kKeepAlive ? 0 : classify_repeat(segment, ts, own, peer);
    if (repeat == Found::kRetransmission) {
      found.rto = saturated_subtract(ts, own.unacknowledged.time_of(segment.seq).value_or(own.next_time));
    }
    found.flags |= repeat;
    found.is_resent =
        segment.length > 0 && ((repeat & Found::kRetransmission) ||
                               (repeat && own.unacknowledged.covers(segment.seq, segment.seq + segment.length)));
    own.unacknowledged.add({segment.seq, end, ts}, heap);
  }
  if (!(found.flags & Found::kZeroWindowProbe)) {
    if (!own.has_sent || seq_before(own.next, end)) {
      own.is_unseen = false;
      own.next = end;
      own.next_time = ts;
    }
    if (!own.has_sent || segment.seq == own.contiguous) own.contiguous = own.next;
  }
  if (const std::optional<int64_t> sent = acknowledges ? peer.unacknowledged.acknowledge(segment.ack) : std::nullopt) {
    found.ack_rtt = saturated_subtract(ts, *sent);
  }
  const bool is_in_flight = segment.length > 0 && !own.unacknowledged.empty() && !own.has_open_gap;
  if (is_in_flight) found.bytes_in_flight = bytes_in_flight(segment, own, peer);
  if (initial_rtt_ && (found.flags || found.ack_rtt || is_in_flight)) found.initial_rtt = initial_rtt_;
  // The clock cannot tell a time of zero from one too short for it.
  if (found.ack_rtt == 0) found.ack_rtt.reset();

  read_options(segment, header, own, peer);
  own.has_sent = true;
  own.has_acknowledged = acknowledges;
  own.was_syn = segment.has(Segment::kSyn);
  own.window = window;
  own.ack = segment.ack;
  own.last_time = ts;
  own.last_flags = static_cast<uint16_t>(found.flags);
  found.window = own.scaled_window();
  found.scale = own.scale();
  return found;
}

void TcpAnalysis::clear(Heap& heap) {
  for (Direction& direction : from_) direction.unacknowledged.clear(heap);
  *this = {};
}

}  // namespace tq
