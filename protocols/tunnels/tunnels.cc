// GRE (RFC 2784, 2890, 2637), ERSPAN, VXLAN (RFC 7348), Geneve (RFC 8926), GTP-U (3GPP TS 29.281), L2TP (RFC 2661),
// CAPWAP (RFC 5415), Teredo (RFC 4380), NSH (RFC 8300), TZSP and IP in IP.
#include "protocols/tunnels/tunnels.h"

#include "protocols/declare.h"
#include "protocols/decode/framing.h"

namespace tq {
namespace {

constexpr uint8_t kProtoGre = 47;
constexpr uint16_t kFirstClientPort = 1024;
constexpr uint32_t kLinkPpp = 9;
constexpr uint32_t kLinkWlan = 105;
constexpr uint32_t kLinkMpls = 219;

using Inner = std::optional<InnerFrame>;

Inner inner_by_ether_type(uint16_t type, Bytes bytes, size_t offset) {
  switch (type) {
    case kNshEtherType: return inside_nsh(bytes, offset);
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
  if (type != 0x22eb) return inner_by_ether_type(type, bytes, at);
  if (!bytes.has(at, 12)) return std::nullopt;
  const unsigned frame_type = bytes[at + 10] >> 2 & 31;
  if (frame_type != 0 && frame_type != 2) return std::nullopt;
  return InnerFrame{frame_type ? kLinkRawIp : kLinkEthernet, at + (bytes[at + 11] & 1 ? 20 : 12)};
}

std::optional<int64_t> gtp_header_size(Bytes header) {
  if (header.empty() || header[0] >> 4 != 3) return std::nullopt;
  size_t at = header[0] & 7 ? 12 : 8;
  while ((header[0] & 4) && header.has(at - 1, 2) && header[at - 1] != 0) {
    if (header[at] == 0) return std::nullopt;
    at += header[at] * size_t{4};
  }
  return at;
}

Inner inside_gtp(Bytes datagram) {
  const std::optional<int64_t> size = datagram[9] == 0xff ? gtp_header_size(datagram.from(8)) : std::nullopt;
  return size ? Inner({kLinkRawIp, 8 + static_cast<size_t>(*size)}) : std::nullopt;
}

// Tagged fields follow the header, up to the tag 1. The tag 0 is padding.
Inner inside_tzsp(Bytes datagram) {
  const uint16_t protocol = load_be16(datagram.data + 10);
  if (datagram[8] != 1 || datagram[9] > 1 || (protocol != 1 && protocol != 18)) return std::nullopt;
  size_t at = 12;
  while (datagram.has(at, 2) && datagram[at] != 1) at += datagram[at] == 0 ? 1 : 2 + datagram[at + 1];
  return InnerFrame{protocol == 1 ? kLinkEthernet : kLinkWlan, at + 1};
}

// Not a keep-alive, nor a fragment, nor under DTLS.
Inner inside_capwap(Bytes datagram) {
  const uint32_t bits = load_be32(datagram.data + 8);
  const size_t size = size_t{bits >> 19 & 31} * 4;
  if (datagram[8] != 0 || size < 8 || (bits & 0x88)) return std::nullopt;
  if (!(bits & 0x100)) return InnerFrame{kLinkEthernet, 8 + size};
  // Cisco swaps the two bytes of an 802.11 frame's control field.
  if ((bits >> 9 & 31) != 1 || !datagram.has(8 + size, 2)) return std::nullopt;
  const auto is_data = [&](size_t at) { return (datagram[at] & 15) == 8; };
  return is_data(8 + size) || is_data(9 + size) ? Inner({kLinkWlan, 8 + size, !is_data(8 + size)}) : std::nullopt;
}

// A data message of version 2, whose length, sequence numbers and offset are optional.
Inner inside_l2tp(Bytes datagram) {
  const uint16_t flags = load_be16(datagram.data + 8);
  if ((flags & 0x800f) != 2) return std::nullopt;
  size_t at = 14 + (flags & 0x4000 ? 2 : 0) + (flags & 0x0800 ? 4 : 0);
  if ((flags & 0x0200) && datagram.has(at, 2)) at += 2 + load_be16(datagram.data + at);
  return InnerFrame{kLinkPpp, at};
}

// Peers use any ports, so away from the servers' port the IPv6 packet must fit, and have one of Teredo's addresses.
Inner inside_teredo(Bytes datagram, bool is_expected) {
  size_t at = 8;
  if (datagram.has(at, 4) && load_be16(datagram.data + at) == 1) at += 13 + datagram[at + 2] + datagram[at + 3];
  if (datagram.has(at, 2) && load_be16(datagram.data + at) == 0) at += 8;
  if (!datagram.has(at, 40) || datagram[at] >> 4 != 6) return std::nullopt;
  const size_t end = at + 40 + load_be16(datagram.data + at + 4);
  const auto is_teredo = [&](size_t offset) { return load_be32(datagram.data + at + offset) == 0x20010000; };
  const bool fits = end == load_be16(datagram.data + 4) || (end == at + 40 && datagram[at + 6] == 59);
  return (is_expected && end <= load_be16(datagram.data + 4)) || (fits && (is_teredo(8) || is_teredo(24)))
             ? Inner({kLinkRawIp, at})
             : std::nullopt;
}

Inner inside_udp(Bytes datagram, uint16_t port) {
  switch (port) {
    case 4789:
    case 8472: return InnerFrame{kLinkEthernet, 16};
    case 4790: {  // VXLAN-GPE
      const uint8_t next = datagram[8] & 4 ? datagram[11] : 3;
      if (next == 4) return inside_nsh(datagram, 16);
      return next >= 1 && next <= 3 ? Inner({next == 3 ? kLinkEthernet : kLinkRawIp, 16}) : std::nullopt;
    }
    case 6081: return inner_by_ether_type(load_be16(datagram.data + 10), datagram, 16 + (datagram[8] & 63) * size_t{4});
    case 2152: return inside_gtp(datagram);
    case 4754: return inside_gre(datagram, 8);
    case 37008: return inside_tzsp(datagram);
    case 5247: return inside_capwap(datagram);
    case 1701: return inside_l2tp(datagram);
    case 6635: return InnerFrame{kLinkMpls, 8};
    default: return std::nullopt;
  }
}

bool is_vxlan_port(uint16_t port) { return port == 4789 || port == 4790 || port == 8472; }

// Whether the bits that VXLAN, Geneve or GTP-U fixes are right for the port. The datagram has at least 16 bytes.
bool has_header_for(uint16_t port, Bytes datagram) {
  if (port == 2152) return datagram[8] >> 4 == 3 && load_be16(datagram.data + 10) + 16 == load_be16(datagram.data + 4);
  if (port == 6081) return (load_be16(datagram.data + 8) & 0xc03f) == 0 && datagram[15] == 0;
  return is_vxlan_port(port) && (datagram[8] & 8) && datagram[15] == 0;
}

// A client, such as a DNS resolver, may choose a tunnel's port as its own. So a datagram must show more than the port,
// and still more if it comes from a well-known one. Labels can show nothing.
bool is_answer_to_client(Bytes datagram, uint16_t port, const InnerFrame& inner) {
  const bool is_from_server = load_be16(datagram.data) < kFirstClientPort;
  const bool lacks_header = is_vxlan_port(port) && !has_header_for(port, datagram);
  if (inner.link_type != kLinkEthernet) return lacks_header || (is_from_server && inner.link_type == kLinkMpls);
  return (is_from_server || lacks_header) && !by_ether_type(datagram, inner.offset + 12, 0).framing;
}

// For the same reason, a datagram that does not open has a tunnel's fields only if it has that header, and no
// well-known port. Where the snap length has cut the header, the ports alone decide.
bool may_be_tunnel(const Packet& packet) {
  const Bytes datagram = transport_bytes(packet);
  if (!datagram.has(0, 6)) return false;
  const uint16_t sport = load_be16(datagram.data);
  const uint16_t dport = load_be16(datagram.data + 2);
  const bool fits = datagram.has(0, 16) ? has_header_for(dport, datagram) || has_header_for(sport, datagram)
                                        : load_be16(datagram.data + 4) >= 16;
  return (fits && std::min(sport, dport) >= kFirstClientPort) || find_inner_frame(packet);
}

const bool kTunnelsDefined[] = {
    define("_may_be_tunnel", "", {kPacket}, kBool, [](const Packet& packet) { return may_be_tunnel(packet); },
           {.cost = 10}),
    define("_gtp_header_size", "", {kBytes}, kInt, [](Bytes header) { return gtp_header_size(header); }),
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
type vxlan extends udp when udp.port in [4789, 4790, 8472] and _may_be_tunnel(_packet) {   # Virtual Extensible LAN
  flags: u16                           # Flags
  vni: bits(24) at bit 32              # Network identifier
  _payload = slice(this, 8)
  inner if(udp.port == 4790, null, _payload)
  link 1
})"}),
    register_protocol({"geneve", R"(
type geneve extends udp when udp.port == 6081 and _may_be_tunnel(_packet) {   # Generic Network Virtualization Encapsulation
  version: bits(2)                     # Version
  _option_words: bits(6)
  flags: u8                            # Flags
  proto_type: u16                      # EtherType of the payload
  vni: bits(24)                        # Network identifier
  _payload = slice(this, 8 + _option_words * 4)
  inner if(proto_type in [0x0800, 0x86dd, 0x6558], _payload, null)
  link if(proto_type == 0x6558, 1, 101)
})"}),
    register_protocol({"gtp", R"(
type gtp extends udp when udp.port == 2152 and _may_be_tunnel(_packet) {   # GPRS Tunnelling Protocol, user plane
  flags: u8                            # Version and flags
  message: u8                          # Message type: 255 carries a packet
  length: u16                          # Length after the first 8 bytes
  teid: u32                            # Tunnel endpoint identifier
  inner if(message == 255, slice(this, _gtp_header_size(this)), null)
})"}),
};

}  // namespace

std::optional<InnerFrame> inside_nsh(Bytes bytes, size_t at) {
  constexpr uint32_t kLinkTypes[] = {kLinkRawIp, kLinkRawIp, kLinkEthernet, 0, kLinkMpls};
  if (!bytes.has(at, 8) || bytes[at] >> 6 != 0 || bytes[at + 3] < 1 || bytes[at + 3] > 5 || bytes[at + 3] == 4)
    return std::nullopt;
  return InnerFrame{kLinkTypes[bytes[at + 3] - 1], at + size_t{bytes[at + 1] & 63U} * 4};
}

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
      // Most tunnels choose their source ports at random. Only these answer from their own.
      const uint16_t sport = load_be16(bytes.data);
      const uint16_t dport = load_be16(bytes.data + 2);
      Inner inner = inside_udp(bytes, dport);
      if (inner && is_answer_to_client(bytes, dport, *inner)) return std::nullopt;
      if (!inner && (sport == 2152 || sport == 5247 || sport == 1701)) inner = inside_udp(bytes, sport);
      return inner ? inner : inside_teredo(bytes, sport == 3544 || dport == 3544);
    }
    default: return std::nullopt;
  }
}

}  // namespace tq
