// The fields that need no protocol's name, and are the same for IPv4 and IPv6.
#include "types/protocols/declare.h"

namespace tq {
namespace {

// `side` is 0 for the source and 1 for the destination.
inline Speculated<Addr> address_of(const Packet& packet, uint64_t side) {
  const uint64_t is_v6 = packet.layers.flags / kHasIpv6 & 1;
  const uint64_t size = 4 + 12 * is_v6;
  const uint64_t offset = packet.layers.network + 12 - 4 * is_v6 + side * size;
  const uint64_t first = load_be64(packet.data + offset);
  const uint64_t second = load_be64(packet.data + offset + 8);
  const uint64_t v6 = -is_v6;
  const bool present = ((packet.layers.flags & kHasIp) != 0) & (offset + size <= packet.caplen);
  return {{first & v6, (second & v6) | ((Addr::kV4Tag | first >> 32) & ~v6)}, present};
}

inline Speculated<int64_t> port_of(const Packet& packet, uint64_t side) {
  const uint64_t offset = packet.layers.transport + 2 * side;
  const bool present = ((packet.layers.flags & kHasPorts) != 0) & (offset + 2 <= through_ip(packet).size);
  // `transport` may lie beyond the captured bytes, but not if there are ports.
  return {load_be16(packet.data + (offset & -uint64_t{present})), present};
}

inline Speculated<Flow> flow_of(const Packet& packet) {
  Addr a = address_of(packet, 0).value;
  Addr b = address_of(packet, 1).value;
  uint64_t a_port = port_of(packet, 0).value;
  const auto [dport, present] = port_of(packet, 1);
  uint64_t b_port = dport;
  const bool reversed = (a.hi > b.hi) | ((a.hi == b.hi) & ((a.lo > b.lo) | ((a.lo == b.lo) & (a_port > b_port))));
  const auto order = [mask = -uint64_t{reversed}](uint64_t& x, uint64_t& y) {
    const uint64_t difference = (x ^ y) & mask;
    x ^= difference;
    y ^= difference;
  };
  order(a.hi, b.hi);
  order(a.lo, b.lo);
  order(a_port, b_port);
  return {{a, b, static_cast<uint16_t>(a_port), static_cast<uint16_t>(b_port), packet.layers.proto}, present};
}

Speculated<int64_t> unless_negative(int64_t length) { return {length, length >= 0}; }

const bool kShortFieldsDefined[] = {
    define_packet_field(
        "_ts", kTime, [](const Packet& p) { return p.ts; }, 64, 0.5, Reach::Record),
    define_packet_field(
        "_len", kInt, [](const Packet& p) { return p.len; }, 32, 0.5, Reach::Record),
    define_packet_field(
        "_caplen", kInt, [](const Packet& p) { return p.caplen; }, 32, 0.5, Reach::Everything),
    define_packet_field(
        "_src", kAddr, [](const Packet& p) { return address_of(p, 0); }, 64, 2),
    define_packet_field(
        "_dst", kAddr, [](const Packet& p) { return address_of(p, 1); }, 64, 2),
    define_packet_field(
        "_proto", kInt,
        [](const Packet& p) {
          return Speculated<int64_t>{p.layers.proto, (p.layers.flags & kHasProto) != 0};
        },
        8),
    define_packet_field(
        "_sport", kInt, [](const Packet& p) { return port_of(p, 0); }, 16),
    define_packet_field(
        "_dport", kInt, [](const Packet& p) { return port_of(p, 1); }, 16),
    define_packet_field(
        "_flow", kFlow, [](const Packet& p) { return flow_of(p); }, 64, 5),
    define_packet_field(
        "_iplen", kInt, [](const Packet& p) { return unless_negative(ip_length(p)); }, 32, 2),
    define_packet_field(
        "_paylen", kInt, [](const Packet& p) { return unless_negative(payload_of(p).length); }, 32, 4),
    define_packet_field(
        "_transport_payload", kBytes,
        [](const Packet& p) {
          const Payload payload = payload_of(p);
          return Speculated<Bytes>{payload.captured, payload.length >= 0};
        },
        64, 4),
    register_protocol({"_short", R"(
type _short at _frame(_packet) {
  ts = _ts(_packet)                       # Time of capture
  len = _len(_packet)                     # Length on the wire
  caplen = _caplen(_packet)               # Length captured
  src = _src(_packet)                     # Source address, IPv4 or IPv6
  dst = _dst(_packet)                     # Destination address, IPv4 or IPv6
  proto = _proto(_packet) as IpProto      # Protocol, after any IPv6 extension headers
  sport = _sport(_packet)                 # TCP, UDP or SCTP source port
  dport = _dport(_packet)                 # TCP, UDP or SCTP destination port
  payload = _transport_payload(_packet)   # Captured bytes after the TCP or UDP header
  iplen = _iplen(_packet)                 # Length of the IP packet on the wire
  paylen = _paylen(_packet)               # Length of the TCP or UDP payload on the wire
  flow = _flow(_packet)                   # The five-tuple, equal in both directions
  communityid = community_id(src, dst, proto, sport ?? icmp.type ?? icmpv6.type, dport ?? icmp.code ?? icmpv6.code)   # Community ID of the flow
  _dns_info = concat(if(dns.flags.response, "DNS response ", "DNS query "), dns.qry.type, " ", dns.qry.name)
  _dns_outcome = concat(" ", dns.resp.addr[0]) ?? if(dns.flags.rcode > 0, concat(" rcode=", dns.flags.rcode), "")
  _detail = _http_start_line(payload) ?? concat("TLS hello ", _tls_server_name(_tls_hello(_tls_handshake(payload))))
  _info = if(udp, concat(_dns_info, _dns_outcome), concat(_describe(_packet), " ", _detail)) ?? _describe(_packet)
})"}),
};

}  // namespace
}  // namespace tq
