// GRE (RFC 2784, 2890, 2637), ERSPAN, VXLAN (RFC 7348), Geneve (RFC 8926), GTP-U (3GPP TS 29.281) and IP in IP.
#include "protocols/tunnels/tunnels.h"

#include "protocols/declare.h"

namespace tq {
namespace {

constexpr uint8_t kProtoGre = 47;
constexpr uint32_t kLinkPpp = 9;
constexpr uint32_t kLinkMpls = 219;

using Inner = std::optional<InnerFrame>;

Inner inner_by_ether_type(uint16_t type, size_t offset) {
  switch (type) {
    case 0x0800:
    case 0x86dd: return InnerFrame{kLinkRawIp, offset};
    case 0x6558: return InnerFrame{kLinkEthernet, offset};
    case 0x8847:
    case 0x8848: return InnerFrame{kLinkMpls, offset};
    case 0x880b: return InnerFrame{kLinkPpp, offset};
    default: return std::nullopt;
  }
}

Inner inside_gre(Bytes bytes, size_t at) {
  if (!bytes.has(at, 4) || (bytes[at] & 0x40)) return std::nullopt;  // source routes are obsolete
  const uint16_t flags = load_be16(bytes.data + at);
  const uint16_t type = load_be16(bytes.data + at + 2);
  at += 4 + 4 * std::popcount(flags & ((flags & 7) == 1 ? 0xb080U : 0xb000U));
  // ERSPAN: type I has no sequence number and no header; type III may have a platform's subheader.
  if (type == 0x88be) return InnerFrame{kLinkEthernet, at + (flags & 0x1000 ? 8 : 0)};
  if (type != 0x22eb) return inner_by_ether_type(type, at);
  if (!bytes.has(at, 12)) return std::nullopt;
  const unsigned frame_type = bytes[at + 10] >> 2 & 31;
  if (frame_type != 0 && frame_type != 2) return std::nullopt;
  return InnerFrame{frame_type ? kLinkRawIp : kLinkEthernet, at + (bytes[at + 11] & 1 ? 20 : 12)};
}

Inner inside_gtp(Bytes datagram) {
  if (datagram[8] >> 4 != 3 || datagram[9] != 0xff) return std::nullopt;
  size_t at = datagram[8] & 7 ? 20 : 16;
  while ((datagram[8] & 4) && datagram.has(at - 1, 2) && datagram[at - 1] != 0) {
    if (datagram[at] == 0) return std::nullopt;
    at += datagram[at] * size_t{4};
  }
  return InnerFrame{kLinkRawIp, at};
}

Inner inside_udp(Bytes datagram, uint16_t port) {
  switch (port) {
    case 4789:
    case 8472: return InnerFrame{kLinkEthernet, 16};
    case 4790: {  // VXLAN-GPE
      const uint8_t next = datagram[8] & 4 ? datagram[11] : 3;
      return next >= 1 && next <= 3 ? Inner({next == 3 ? kLinkEthernet : kLinkRawIp, 16}) : std::nullopt;
    }
    case 6081: return inner_by_ether_type(load_be16(datagram.data + 10), 16 + (datagram[8] & 63) * size_t{4});
    case 2152: return inside_gtp(datagram);
    case 4754: return inside_gre(datagram, 8);
    case 6635: return InnerFrame{kLinkMpls, 8};
    default: return std::nullopt;
  }
}

const bool kTunnelsDefined[] = {
    define_transport_header("_gre_header", kProtoGre),
    register_protocol({"gre", R"(
type gre at _gre_header(_packet) {                        # Generic Routing Encapsulation
  flags_and_version: u16                                  # Flags and version
  proto: u16                                              # EtherType of the payload
  flags.checksum: bits(1) at bit 0 as bool                # A checksum is present
  flags.key: bits(1) at bit 2 as bool                     # A key is present
  flags.sequence_number: bits(1) at bit 3 as bool         # A sequence number is present
  flags.version: bits(3) at bit 13                        # Version
  _key_at = 4 + 4 * int(flags.checksum)
  _sequence_at = _key_at + 4 * int(flags.key)
  key = if(flags.key, _number_at(this, _key_at, 4), null)                               # Key
  sequence_number = if(flags.sequence_number, _number_at(this, _sequence_at, 4), null)  # Sequence number
  _payload = slice(this, _sequence_at + 4 * int(flags.sequence_number))
})"}),
    register_protocol({"erspan", R"(
type erspan extends gre when gre.proto == 0x22eb or (gre.proto == 0x88be and gre.flags.sequence_number) {   # ERSPAN type II or III
  version: bits(4)                     # 1 for type II, 2 for type III
  vlan: bits(12)                       # VLAN of the mirrored frame
  cos: bits(3)                         # Its class of service
  spanid: bits(10) at bit 22           # Session identifier
})"}),
    register_protocol({"vxlan", R"(
type vxlan extends udp when udp.port in [4789, 4790, 8472] {   # Virtual Extensible LAN
  flags: u16                           # Flags
  vni: bits(24) at bit 32              # Network identifier
  _payload = slice(this, 8)
})"}),
    register_protocol({"geneve", R"(
type geneve extends udp when udp.port == 6081 {   # Generic Network Virtualization Encapsulation
  version: bits(2)                     # Version
  _option_words: bits(6)
  flags: u8                            # Flags
  proto_type: u16                      # EtherType of the payload
  vni: bits(24)                        # Network identifier
  _payload = slice(this, 8 + _option_words * 4)
})"}),
    register_protocol({"gtp", R"(
type gtp extends udp when udp.port == 2152 {   # GPRS Tunnelling Protocol, user plane
  flags: u8                            # Version and flags
  message: u8                          # Message type: 255 carries a packet
  length: u16                          # Length after the first 8 bytes
  teid: u32                            # Tunnel endpoint identifier
})"}),
};

}  // namespace

std::optional<InnerFrame> find_inner_frame(const Packet& packet) {
  const Bytes bytes = transport_bytes(packet);
  if (bytes.empty()) return std::nullopt;
  switch (packet.layers.proto) {
    case 4:
    case 41: return InnerFrame{kLinkRawIp, 0};
    case 97: return InnerFrame{kLinkEthernet, 2};
    case 137: return InnerFrame{kLinkMpls, 0};
    case kProtoGre: return inside_gre(bytes, 0);
    case kProtoUdp: {
      if (!bytes.has(0, 16)) return std::nullopt;
      // Tunnels choose their source ports at random. Only GTP answers from its own.
      const Inner inner = inside_udp(bytes, load_be16(bytes.data + 2));
      return inner || load_be16(bytes.data) != 2152 ? inner : inside_gtp(bytes);
    }
    default: return std::nullopt;
  }
}

}  // namespace tq
