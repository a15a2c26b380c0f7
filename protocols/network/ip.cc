// IPv4 (RFC 791) and IPv6 (RFC 8200).
#include "protocols/declare.h"
#include "protocols/decode/framing.h"

namespace tq {

Next ip_framing(Bytes /*header*/) { return {}; }

namespace {

std::optional<Bytes> find_ipv6_extension(Bytes header, int64_t wanted) {
  if (!header.has(6, 1)) return std::nullopt;
  uint8_t proto = header[6];
  for (header = header.from(40); is_ipv6_extension(proto) && header.has(0, 4);) {
    const size_t size = ipv6_extension_size(proto, header[1]);
    if (proto == wanted) return header.first(size);
    if (proto == kProtoFragment && load_be16(header.data + 2) >> 3) break;
    proto = header[0];
    header = header.from(size);
  }
  return std::nullopt;
}

// A big-endian number, or null if its bytes are not all there.
std::optional<int64_t> number_at(Bytes bytes, uint64_t offset, uint64_t size) {
  if (!bytes.has(offset, size)) return std::nullopt;
  uint64_t value = 0;
  for (size_t i = 0; i < size; ++i) value = value << 8 | bytes[offset + i];
  return value;
}

const bool kIpDefined[] = {
    register_framing(Numbering::LinkType, {12, 14, kLinkRawIp, 228, 229}, ip_framing),
    register_shortcut({12, 14, kLinkRawIp, 228, 229}, [](const uint8_t* /*frame*/) { return size_t{0}; }),
    register_framing(Numbering::EtherType, {0x0800, 0x86dd}, ip_framing),
    register_framing(Numbering::PppProtocol, {0x21, 0x57}, ip_framing),
    define_flagged_header("_ipv4_header", kHasIpv4),
    define_flagged_header("_ipv6_header", kHasIpv6),
    define("_ipv6_extension", "", {kBytes, kInt}, kBytes,
           [](Bytes header, int64_t proto) { return find_ipv6_extension(header, proto); }),
    define("_number_at", "", {kBytes, kInt, kInt}, kInt,
           [](Bytes bytes, uint64_t offset, uint64_t size) { return number_at(bytes, offset, size); }),
    register_protocol({"IpProto", R"(
enum IpProto {
  HOPOPT = 0, ICMP = 1, IGMP = 2, IPIP = 4, TCP = 6, EGP = 8, UDP = 17, DCCP = 33, IPV6 = 41, ROUTING = 43
  FRAGMENT = 44, RSVP = 46, GRE = 47, ESP = 50, AH = 51, ICMPV6 = 58, NONE = 59, DSTOPTS = 60, EIGRP = 88, OSPF = 89
  ETHERIP = 97, PIM = 103, IPCOMP = 108, VRRP = 112, L2TP = 115, SCTP = 132, MOBILITY = 135, UDPLITE = 136, MPLS = 137
})"}),
    register_protocol({"ip", R"(
type ip at _ipv4_header(_packet) {        # Internet Protocol version 4
  version: bits(4)                        # Version; as in Wireshark, IPv6 packets have this field too
  _words: bits(4)
  hdr_len = _words * 4                    # Header length in bytes
  dsfield: u8 at 1                        # Differentiated services field
  dsfield.dscp: bits(6) at bit 8          # Differentiated services codepoint
  dsfield.ecn: bits(2) at bit 14          # Explicit congestion notification
  len = _iplen(_packet)                   # Total length; the rest of the frame if the header says 0
  id: u16 at 4                            # Identification
  flags: bits(3) at bit 48                # Flags
  flags.rb: bits(1) at bit 48 as bool     # Reserved bit
  flags.df: bits(1) at bit 49 as bool     # Don't fragment
  flags.mf: bits(1) at bit 50 as bool     # More fragments
  frag_offset: bits(13) at bit 51         # Fragment offset, in units of 8 bytes
  ttl: u8 at 8                            # Time to live
  proto: u8 at 9 as IpProto               # Protocol
  checksum: u16 at 10                     # Header checksum
  src: ipv4 at 12                         # Source address
  dst: ipv4 at 16                         # Destination address
  addr = [src, dst]                       # Either address
  _payload = _transport_header(_packet)
})"}),
    register_protocol({"ipv6", R"(
type ipv6 at _ipv6_header(_packet) {                    # Internet Protocol version 6
  version: bits(4)                                      # Version
  tclass: bits(8)                                       # Traffic class
  tclass.dscp: bits(6) at bit 4                         # Differentiated services codepoint
  tclass.ecn: bits(2) at bit 10                         # Explicit congestion notification
  flow: bits(20) at bit 12                              # Flow label
  plen: u16 at 4                                        # Payload length
  nxt: u8 at 6 as IpProto                               # Next header
  hlim: u8 at 7                                         # Hop limit
  src: ipv6 at 8                                        # Source address
  dst: ipv6 at 24                                       # Destination address
  addr = [src, dst]                                     # Either address
  _fragment = _ipv6_extension(this, 44)
  fraghdr.offset = _number_at(_fragment, 2, 2) >> 3     # Fragment offset, in units of 8 bytes
  fraghdr.more = bool(_number_at(_fragment, 3, 1) & 1)  # More fragments
  fraghdr.ident = _number_at(_fragment, 4, 4)           # Fragment identification
  routing.type = _ipv6_extension(this, 43)[2]           # Type of the routing header
  routing.segleft = _ipv6_extension(this, 43)[3]        # Segments left
  _payload = _transport_header(_packet)
})"}),
    define_packet_field(
        "_transport_header", kBytes,
        [](const Packet& p) { return only_if(!transport_bytes(p).empty(), transport_bytes(p)); },
        digest_transport_header()),
};

}  // namespace
}  // namespace tq
