// Finds the outermost IP and transport headers of each packet.
#include "types/protocols/layers.h"

#include <array>

#include "types/protocols/framing.h"

namespace tq {
namespace {

constexpr size_t kLargestOffset = 0xffff;
constexpr uint8_t kNeedsWalker = 128;

// The flags that each protocol number gives.
constexpr auto kTransportFlags = [] {
  std::array<uint8_t, 256> flags{};
  for (size_t proto = 0; proto < flags.size(); ++proto) flags[proto] = is_ipv6_extension(proto) ? kNeedsWalker : 0;
  flags[kProtoTcp] = kHasTcp;
  flags[kProtoUdp] = kHasUdp;
  flags[kProtoSctp] = kHasSctp;
  return flags;
}();

void set_transport(Packet& packet, size_t offset) {
  const size_t end = through_ip(packet).size;
  if (offset > kLargestOffset || offset > size_t{packet.layers.network} + ip_length(packet)) return;
  packet.layers.transport = offset;
  if (offset < end) packet.layers.flags |= kTransportFlags[packet.layers.proto] & kHasPorts;
}

void set_trailer(Packet& packet, size_t least_length) {
  const size_t end = packet.layers.network + std::max<int64_t>(ip_length(packet), static_cast<int64_t>(least_length));
  packet.layers.trailer = std::min(packet.caplen - std::min<size_t>(end, packet.caplen), kLargestOffset);
}

void decode_ipv4(Packet& packet, Bytes header) {
  packet.layers.flags = kHasIpv4;
  set_trailer(packet, 20);
  if (!header.has(9, 1)) return;
  const uint16_t fragment = load_be16(header.data + 6);
  const size_t size = (header[0] & 15U) * size_t{4};
  packet.layers.proto = header[9];
  packet.layers.flags |= kHasProto | (fragment & 0x3fff ? kIsFragment : 0);
  if (size >= 20 && (fragment & 0x1fff) == 0) set_transport(packet, packet.layers.network + size);
}

void decode_ipv6(Packet& packet, Bytes header) {
  packet.layers.flags = kHasIpv6;
  set_trailer(packet, 40);
  header = through_ip(packet).from(packet.layers.network);
  if (!header.has(6, 1)) return;
  uint8_t proto = header[6];
  size_t offset = 40;
  bool is_later_fragment = false;
  while (is_ipv6_extension(proto) && !is_later_fragment) {
    if (!header.has(offset, proto == kProtoFragment ? 4 : 2)) return;
    if (proto == kProtoFragment) {
      const uint16_t fragment = load_be16(header.data + offset + 2);
      if (fragment & 0xfff9) packet.layers.flags |= kIsFragment;
      is_later_fragment = fragment >> 3;
    }
    const size_t size = ipv6_extension_size(proto, header[offset + 1]);
    proto = header[offset];
    offset += size;
  }
  packet.layers.proto = proto;
  packet.layers.flags |= kHasProto;
  if (!is_later_fragment) set_transport(packet, packet.layers.network + offset);
}

[[gnu::noinline]] void decode_by_walking(Packet& packet) {
  packet.layers = {};
  const Bytes header = find_header(packet, ip_framing);
  if (header.empty() || header.data > packet.data + kLargestOffset) return;
  packet.layers.network = header.data - packet.data;
  if (header[0] >> 4 == 4) decode_ipv4(packet, header);
  if (header[0] >> 4 == 6) decode_ipv6(packet, header);
}

// How the fast path reads each version of IP. Masks apply to little-endian loads.
struct IpShape {
  uint32_t start_mask;  // of the EtherType and the byte after it
  uint32_t start;
  uint32_t fragment_mask;
  uint32_t length_at;
  uint32_t proto_at;
  uint32_t header_size;
  uint32_t counted_header;  // how much of the header its length field counts
  uint32_t flags;
};
constexpr IpShape kIpShapes[] = {
    {0xffffff, 0x450008, 0xff3f, 2, 9, 20, 20, kHasIpv4 | kHasProto},
    {0xf0ffff, 0x60dd86, 0, 4, 6, 40, 0, kHasIpv6 | kHasProto},
};

}  // namespace

// Traffic mixes tags, versions and protocols at random, so the common shapes take one path with no branch on them.
// It loads first and checks after, which kPacketSlack allows.
void decode_layers(std::span<Packet> packets) {
  for (Packet& packet : packets) {
    const uint64_t network = 14 + 4 * uint64_t{load<uint16_t>(packet.data + 12) == 0x0081};
    const uint8_t* ip = packet.data + network;
    const auto start = load<uint32_t>(ip - 2);
    const IpShape& shape = kIpShapes[start >> 7 & 1];
    const uint64_t proto = ip[shape.proto_at];
    const uint64_t flags = kTransportFlags[proto] | shape.flags;
    const uint64_t transport = network + shape.header_size;
    const int64_t carried = int64_t{load_be16(ip + shape.length_at)} - shape.counted_header;
    const int64_t captured = int64_t{packet.caplen} - static_cast<int64_t>(transport);
    const int64_t inside = std::min(carried, captured);
    const uint64_t trailer = captured - inside;
    const uint64_t unusual = ((start & shape.start_mask) ^ shape.start) |
                             (load<uint16_t>(ip + 6) & shape.fragment_mask) | (flags & kNeedsWalker) | trailer >> 16 |
                             (packet.origin->link_type ^ kLinkEthernet);
    store(&packet.layers, network | transport << 16 | trailer << 32 | proto << 48 | flags << 56);
    if (unusual || inside <= 0) [[unlikely]]
      decode_by_walking(packet);
  }
}

int64_t ip_length(const Packet& packet) {
  const Layers& layers = packet.layers;
  const int64_t is_v6 = (layers.flags & kHasIpv6) != 0;
  const uint8_t* ip = packet.data + layers.network;
  if (!(layers.flags & kHasIp) || layers.network + 4 + 2 * is_v6 > packet.caplen) return -1;
  const int64_t declared = load_be16(ip + 2 + 2 * is_v6);
  if (declared) [[likely]]
    return declared + 40 * is_v6;
  // Zero is what segmentation offload and jumbograms leave, unless an IPv6 header says that nothing follows it.
  if (is_v6 && layers.network + 6U < packet.caplen && ip[6] == 59) return 40;
  return std::max<int64_t>(0,
                           int64_t{std::max(packet.len, packet.caplen)} - packet.origin->fcs_length - layers.network);
}

Payload payload_of(const Packet& packet) {
  const Layers& layers = packet.layers;
  const Bytes segment = transport_bytes(packet);
  int64_t length = ip_length(packet) - (layers.transport - layers.network);
  int64_t header = 8;
  if (layers.flags & kHasTcp) {
    header = segment.has(12, 1) ? (segment[12] >> 4) * 4 : 0;
    if (header < 20) return {};
  } else if (!(layers.flags & kHasUdp)) {
    return {};
  } else if (segment.has(4, 2) && load_be16(segment.data + 4) >= 8) {
    length = std::min<int64_t>(length, load_be16(segment.data + 4));
  }
  if (length < header) return {};
  return {segment.first(length).from(header), length - header};
}

}  // namespace tq
