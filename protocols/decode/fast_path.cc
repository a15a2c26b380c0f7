// decode_layers() for the common shapes: Ethernet with at most one tag, or a link with a shortcut, then IPv4 without
// options or IPv6 without extension headers.
//
// Traffic mixes tags, versions and protocols at random, so no branch depends on them. It loads first and checks
// after, which kPacketSlack allows. digester.cc has the vector form.
#include <array>

#include "protocols/decode/framing.h"
#include "protocols/decode/layers.h"

namespace tq {
namespace {

// UDP-Lite is rare, so its flag serves for all that the walker must decode.
constexpr uint8_t kNeedsWalker = kHasUdpLite;

// The flags that each protocol number gives.
constexpr auto kTransportFlags = [] {
  std::array<uint8_t, 256> flags{};
  for (size_t proto = 0; proto < flags.size(); ++proto) {
    flags[proto] = is_ipv6_extension(proto) ? kNeedsWalker : transport_flag(proto);
  }
  return flags;
}();

// How each version of IP is read. Masks apply to little-endian loads.
struct IpShape {
  uint32_t first_mask;
  uint32_t first;  // the first byte
  uint32_t fragment_mask;
  uint32_t length_at;
  uint32_t proto_at;
  uint32_t header_size;
  uint32_t counted_header;  // how much of the header its length field counts
  uint32_t flags;
};
constexpr IpShape kIpShapes[] = {
    {0xff, 0x45, 0xff3f, 2, 9, 20, 20, kHasIpv4 | kHasProto},
    {0xf0, 0x60, 0, 4, 6, 40, 0, kHasIpv6 | kHasProto},
};

inline size_t ethernet_shortcut(const uint8_t* frame) {
  const size_t network = 14 + 4 * size_t{load_be16(frame + 12) == 0x8100};
  return shortcut_if(is_ip_ether_type(frame + network - 2), network);
}

inline void decode_one(Packet& packet, uint64_t network) {
  const uint8_t* ip = packet.data + network;
  const IpShape& shape = kIpShapes[ip[0] >> 5 & 1];
  const uint64_t proto = ip[shape.proto_at];
  const uint64_t flags = kTransportFlags[proto] | shape.flags;
  const uint64_t transport = network + shape.header_size;
  const int64_t carried = int64_t{load_be16(ip + shape.length_at)} - shape.counted_header;
  const int64_t captured = int64_t{packet.caplen} - static_cast<int64_t>(transport);
  const int64_t inside = std::min(carried, captured);
  const uint64_t trailer = captured - inside;
  const uint64_t unusual = ((ip[0] & shape.first_mask) ^ shape.first) | (load<uint16_t>(ip + 6) & shape.fragment_mask) |
                           (flags & kNeedsWalker) | trailer >> 16 | (network & kNoShortcut);
  store(&packet.layers, network | transport << 16 | trailer << 32 | proto << 48 | flags << 56);
  if (unusual || inside <= 0) [[unlikely]]
    decode_by_walking(packet);
}

}  // namespace

void decode_layers(std::span<Packet> packets) {
  uint32_t link_type = kLinkEthernet;
  Shortcut shortcut = nullptr;
  for (Packet& packet : packets) {
    if (packet.origin->link_type == kLinkEthernet) {
      decode_one(packet, ethernet_shortcut(packet.data));
      continue;
    }
    if (packet.origin->link_type != link_type) shortcut = find_shortcut(link_type = packet.origin->link_type);
    shortcut ? decode_one(packet, shortcut(packet.data)) : decode_by_walking(packet);
  }
}

}  // namespace tq
