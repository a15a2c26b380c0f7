#include "connections/tcp_streams.h"

namespace tq {
namespace {

// Beyond these, a gap is taken to be a loss of the capture's.
constexpr size_t kMostEarlyBytes = 512 << 10;
constexpr size_t kMostEarlySegments = 1024;
// A stream whose start was not seen waits for so many segments for one that starts a message.
constexpr size_t kMostUnanchoredSegments = 8;

// Some middleboxes count the zeros that pad a bare acknowledgment as its payload. Real data then takes their place.
bool may_be_padding(Bytes bytes) {
  constexpr size_t kLongestPadding = 6;
  return bytes.size <= kLongestPadding && bytes.text().find_first_not_of('\0') == std::string_view::npos;
}

}  // namespace

void TcpStreams::synchronize(Side side, uint32_t seq) {
  Direction& own = from_[side];
  if (!std::exchange(own.has_origin, true)) own.origin = seq;
  own.start = own.next = own.position_of(seq);
  own.is_anchored = true;
}

StreamReader::Place TcpStreams::place_of(const Segment& segment, int64_t position) const {
  const Direction& peer = from_[1 - segment.side];
  const bool is_known = peer.has_origin && segment.has(Segment::kAck);
  return {segment.side, position, is_known ? std::optional(peer.position_of(segment.ack)) : std::nullopt, segment.ack};
}

bool TcpStreams::is_ready(const Segment& segment, int64_t position, const StreamReader& reader) const {
  const Direction& own = from_[segment.side];
  const Direction& peer = from_[1 - segment.side];
  if (!own.is_anchored) return false;
  if (!reader.takes_late) return position <= std::max(own.next + own.doubtful_zeros, own.acknowledged);
  if (position > own.next + own.doubtful_zeros) return false;
  return !segment.has(Segment::kAck) || !peer.has_origin || peer.is_finished ||
         peer.position_of(segment.ack) <= std::max(peer.next + peer.doubtful_zeros, peer.waived);
}

// Whether something waits for bytes that will not be sent again.
bool TcpStreams::is_hopeless() const {
  return std::ranges::any_of(from_, [](const Direction& each) {
    return !each.early.empty() &&
           (!each.is_anchored || each.early.begin()->first <= std::max(each.next, each.acknowledged));
  });
}

void TcpStreams::add(const Segment& segment, Bytes captured, const Carrier& carrier, StreamReader& reader) {
  Direction& own = from_[segment.side];
  Direction& peer = from_[1 - segment.side];
  if (segment.has(Segment::kAck) && peer.has_origin) {
    peer.acknowledged = std::max(peer.acknowledged, peer.position_of(segment.ack));
  }
  const bool has_data = segment.length > 0 || (segment.has(Segment::kFin) && own.has_origin);
  const int64_t next_before = own.next;
  const int64_t peer_next_before = peer.next;
  if (!reader.takes_late && reader.takes_other_side && !peer.early.empty()) drain(1 - segment.side, nullptr, reader);
  if (has_data && !segment.has(Segment::kRst)) take(segment, captured, carrier, reader);
  if (own.early.empty() && peer.early.empty()) {
    since_ = grace_ends_ = kForever;
    return;
  }

  const bool has_filled = own.next != next_before;
  if (has_data || reader.takes_late) drain(segment.side, has_filled || !reader.takes_late ? &carrier : nullptr, reader);
  const bool is_overdue = !reader.takes_late && has_data && carrier.clock >= saturated_add(since_, kPatience);
  while (own.early_bytes > kMostEarlyBytes || own.early.size() > kMostEarlySegments ||
         (is_overdue && !own.early.empty())) {
    give_up_gap(segment.side, reader.takes_late ? nullptr : &carrier, reader);
  }
  if (own.next != next_before || peer.next != peer_next_before) note_oldest();
  if (!reader.takes_late) return;
  const bool is_stuck = is_hopeless() || (segment.has(Segment::kRst) && since_ != kForever);
  grace_ends_ = is_stuck ? std::min(grace_ends_, saturated_add(carrier.clock, kGrace)) : kForever;
}

void TcpStreams::take(const Segment& segment, Bytes captured, const Carrier& carrier, StreamReader& reader) {
  Direction& own = from_[segment.side];
  if (!std::exchange(own.has_origin, true)) own.origin = segment.data_seq();
  const int64_t position = own.position_of(segment.data_seq());
  if (!own.is_anchored) {
    const Fit fit = captured.empty() ? Fit::Unsure : reader.fit_as_start(captured, *carrier.packet);
    if (fit == Fit::NotMine && own.early.size() < kMostUnanchoredSegments)
      return hold(segment, position, carrier, reader);
    anchor(segment.side, position, fit == Fit::Certain, reader);
    // What was held comes first, and was whole by itself.
    if (position > own.next) drain(segment.side, reader.takes_late ? nullptr : &carrier, reader);
    note_oldest();
  }
  const int64_t end = position + segment.length;
  // The capture began amid reordered segments, or missed the SYN of a new connection on the same ports.
  if (end <= own.start && segment.length > 1)
    return reader.read_alone(place_of(segment, position), captured, -1, carrier);
  if (own.is_finished || (end <= own.next && !(segment.has(Segment::kFin) && end == own.next))) return;
  const bool overtakes = position > own.next && !own.early.empty() && own.early.begin()->first < position;
  if (overtakes || !is_ready(segment, position, reader)) return hold(segment, position, carrier, reader);
  deliver(segment, position, captured, carrier, reader);
}

void TcpStreams::anchor(Side side, int64_t position, bool starts_message, StreamReader& reader) {
  Direction& own = from_[side];
  own.start = own.next = own.early.empty() ? position : std::min(position, own.early.begin()->first);
  own.is_anchored = true;
  if (!starts_message || own.next != position) reader.start_anywhere(side);
}

void TcpStreams::hold(const Segment& segment, int64_t position, const Carrier& carrier, StreamReader& reader) {
  Direction& own = from_[segment.side];
  const auto [place, is_new] = own.early.try_emplace(position, Early{{}, KeptPacket(heap_), {}, newest_});
  Early& early = place->second;
  if (is_new) newest_ = (newest_ ? newest_->newer : oldest_) = &early;
  const auto extent = [](const Segment& each) { return each.length * 2ULL + each.has(Segment::kFin); };
  if (extent(early.segment) >= extent(segment)) return;
  own.early_bytes -= early.kept.size();
  early.segment = segment;
  const int64_t first_clock = early.kept.empty() ? carrier.clock : early.kept.carrier().clock;
  early.kept.keep(*carrier.packet, first_clock);
  if (reader.takes_late) reader.save_row(early.kept.row);
  own.early_bytes += early.kept.size();
  since_ = std::min(since_, carrier.clock);
  const Bytes captured = payload_of(*carrier.packet).captured;
  early.captured = {early.kept.packet().data + (captured.empty() ? 0 : captured.data - carrier.packet->data),
                    captured.size};
  if (own.is_anchored && position > own.next && !captured.empty()) {
    reader.read_alone(place_of(segment, position), captured, position - own.next, carrier);
  }
}

void TcpStreams::deliver(const Segment& segment, int64_t position, Bytes captured, const Carrier& carrier,
                         StreamReader& reader) {
  Direction& own = from_[segment.side];
  const int64_t end = position + segment.length;
  if (own.is_finished || end < own.next) return;
  if (position > own.next) {
    static constexpr uint8_t kZeros[8] = {};
    const Bytes zeros = Bytes{kZeros, own.doubtful_zeros}.first(position - own.next);
    if (!zeros.empty()) reader.read(place_of(segment, own.next), zeros, false, carrier);
    own.next += static_cast<int64_t>(zeros.size);
    if (position > own.next) reader.miss(place_of(segment, own.next), position - own.next, false, carrier);
    own.next = position;
  }
  own.doubtful_zeros = 0;
  const Bytes fresh = captured.from(own.next - position);
  const int64_t cut_off = end - own.next - static_cast<int64_t>(fresh.size);
  if (!fresh.empty() && may_be_padding(fresh) && cut_off == 0 && !segment.has(Segment::kFin) &&
      reader.is_between_messages(segment.side)) [[unlikely]] {
    own.doubtful_zeros = static_cast<uint8_t>(fresh.size);
    return;
  }
  if (!fresh.empty()) reader.read(place_of(segment, own.next), fresh, cut_off > 0, carrier);
  if (cut_off > 0) reader.miss(place_of(segment, end - cut_off), cut_off, true, carrier);
  own.next = end;
  if (!segment.has(Segment::kFin)) return;
  own.is_finished = true;
  reader.finish(place_of(segment, end), carrier);
}

// A `filler` came later than the segment, and so is the packet that completes its messages.
void TcpStreams::release_first(Side side, const Carrier* filler, StreamReader& reader) {
  Direction& own = from_[side];
  if (!own.is_anchored) anchor(side, own.early.begin()->first, false, reader);
  const auto node = own.early.extract(own.early.begin());
  const Early& early = node.mapped();
  (early.older ? early.older->newer : oldest_) = early.newer;
  (early.newer ? early.newer->older : newest_) = early.older;
  own.early_bytes -= early.kept.size();
  const Carrier carrier = filler ? *filler : early.kept.carrier();
  deliver(early.segment, node.key(), early.captured, carrier, reader);
}

// `filler`, if there is one, is a packet of `side` that is being added.
void TcpStreams::drain(Side side, const Carrier* filler, StreamReader& reader) {
  const auto release_ready = [&](Side each) {
    const auto& early = from_[each].early;
    const bool can = !early.empty() && is_ready(early.begin()->second.segment, early.begin()->first, reader);
    if (can) release_first(each, each == side ? filler : nullptr, reader);
    return can;
  };
  while (release_ready(side) || (reader.takes_late && release_ready(1 - side))) {
  }
}

void TcpStreams::give_up_gap(Side side, const Carrier* filler, StreamReader& reader) {
  Direction& peer = from_[1 - side];
  const Segment& first = from_[side].early.begin()->second.segment;
  if (reader.takes_late && first.has(Segment::kAck) && peer.has_origin) {
    const int64_t received = peer.position_of(first.ack);
    while (!peer.early.empty() && peer.early.begin()->first < received) release_first(1 - side, nullptr, reader);
    peer.waived = std::max(peer.waived, received);
  }
  release_first(side, filler, reader);
  drain(side, filler, reader);
}

// Sets `since_`, and returns the side of the oldest segment.
Side TcpStreams::note_oldest() {
  since_ = oldest_ ? oldest_->kept.carrier().clock : kForever;
  return oldest_ ? oldest_->segment.side : 0;
}

void TcpStreams::expire(int64_t clock, StreamReader& reader) {
  for (Side side = note_oldest(); since_ != kForever && deadline() <= clock;) {
    give_up_gap(side, nullptr, reader);
    side = note_oldest();
    grace_ends_ = is_hopeless() ? saturated_add(since_, kGrace) : kForever;
  }
  if (since_ == kForever) grace_ends_ = kForever;
}

}  // namespace tq
