#include "capture/packet_selector.h"

namespace tq {
namespace {

int64_t saturating_sum(int64_t time, int64_t duration) {
  int64_t sum = 0;
  return __builtin_add_overflow(time, duration, &sum) ? TimeRange{}.to : sum;
}

}  // namespace

PacketSelector::PacketSelector(const Limits& limits, bool stops_after_range, std::unique_ptr<PacketFilter> filter,
                               const Origins& origins, Report& report)
    : limits_(limits),
      stops_after_range_(stops_after_range || limits.duration),
      filter_(std::move(filter)),
      origins_(origins),
      report_(report),
      needs_order_(limits.count || stops_after_range_),
      is_complete_(limits.count == 0U) {}

std::span<Packet> PacketSelector::apply(PacketBuffer& buffer) {
  std::span<Packet> packets = buffer.packets();
  if (limits_.range.is_bounded() || limits_.duration) packets = packets.first(keep_in_range(packets));
  if (filter_) packets = packets.first(filter_->keep_matching(packets));
  if (limits_.count) {
    packets = packets.first(std::min<uint64_t>(packets.size(), *limits_.count));
    *limits_.count -= packets.size();
    is_complete_ |= limits_.count == 0U;
  }
  uint64_t wire_bytes = buffer.room.wire_bytes;
  if (packets.size() != buffer.packets().size()) {
    wire_bytes = 0;
    for (const Packet& packet : packets) wire_bytes += packet.len;
  }
  if (packets.empty()) return packets;
  if (report_.packets == 0) first_time_ = packets[0].ts;
  report_.packets += packets.size();
  report_.bytes += wire_bytes;
  if (origins_.has_unknown_link()) count_undecoded(packets);
  return packets;
}

Chunk PacketSelector::apply_to_list(PacketBuffer& buffer) {
  const bool takes_all = !limits_.range.is_bounded() && !limits_.duration && !limits_.count && !filter_;
  const Chunk chunk = buffer.chunk();
  if (!chunk.list || !takes_all || origins_.has_unknown_link()) return {.packets = apply(buffer)};
  if (report_.packets == 0) first_time_ = buffer.time_of(0);
  report_.packets += buffer.count();
  report_.bytes += buffer.room.wire_bytes;
  return chunk;
}

size_t PacketSelector::keep_in_range(std::span<Packet> packets) {
  TimeRange& range = limits_.range;
  if (limits_.duration && !packets.empty()) {
    const int64_t start = range.from != TimeRange{}.from ? range.from : packets[0].ts;
    range.to = std::min(range.to, saturating_sum(start, *limits_.duration));
    limits_.duration.reset();
  }
  size_t kept = 0;
  for (const Packet& packet : packets) {
    if (range.contains(packet.ts)) {
      packets[kept++] = packet;
    } else if (stops_after_range_ && packet.ts >= saturating_sum(range.to, limits_.lateness)) {
      is_complete_ = true;
      break;
    }
  }
  return kept;
}

void PacketSelector::count_undecoded(std::span<const Packet> packets) {
  for (size_t start = 0, end = 0; start < packets.size(); start = end) {
    const uint32_t link_type = packets[start].origin->link_type;
    while (end < packets.size() && packets[end].origin->link_type == link_type) ++end;
    if (link_type != kLinkRawRecord && !is_known_link_type(link_type)) {
      report_.undecoded.add(std::to_string(link_type), end - start);
    }
  }
}

}  // namespace tq
