// The fields that need no protocol's name, and are the same for IPv4 and IPv6.
#include "protocols/application/made_messages.h"
#include "protocols/declare.h"
#include "protocols/decode/endpoints.h"

namespace tq {
namespace {

inline Speculated<Flow> flow_of(const Packet& packet) {
  const size_t ports_end = packet.layers.transport + 4;
  if (!(packet.layers.flags & kHasPorts) || ports_end > through_ip(packet).size) [[unlikely]]
    return {};
  Addr a = address_of(packet, 0).value;
  Addr b = address_of(packet, 1).value;
  uint64_t a_port = load_be16(packet.data + ports_end - 4);
  uint64_t b_port = load_be16(packet.data + ports_end - 2);
  const bool reversed =
      (a.hi > b.hi) | ((a.hi == b.hi) & ((UInt128{a.lo} << 64 | a_port) > (UInt128{b.lo} << 64 | b_port)));
  const auto order = [mask = -uint64_t{reversed}](uint64_t& x, uint64_t& y) {
    const uint64_t difference = (x ^ y) & mask;
    x ^= difference;
    y ^= difference;
  };
  order(a.hi, b.hi);
  order(a.lo, b.lo);
  order(a_port, b_port);
  return {{a, b, static_cast<uint16_t>(a_port), static_cast<uint16_t>(b_port), packet.layers.proto}, true};
}

Speculated<int64_t> unless_negative(int64_t length) { return only_if(length >= 0, length); }

const bool kShortFieldsDefined[] = {
    define_packet_field(
        "_ts", kTime, [](const Packet& p) { return p.ts; }, digest_time(), 64, 0.5, Reach::Record),
    define_packet_field(
        "_len", kInt, [](const Packet& p) { return p.len; }, digest_length(), 32, 0.5, Reach::Record),
    define_packet_field(
        "_caplen", kInt, [](const Packet& p) { return p.caplen; }, 32, 0.5, Reach::Everything),
    define_packet_field(
        "_src", kAddr, [](const Packet& p) { return address_of(p, 0); }, digest_address(0), 64, 2),
    define_packet_field(
        "_dst", kAddr, [](const Packet& p) { return address_of(p, 1); }, digest_address(1), 64, 2),
    define_packet_field(
        "_proto", kInt,
        [](const Packet& p) {
          return Speculated<int64_t>{p.layers.proto, (p.layers.flags & kHasProto) != 0};
        },
        digest_proto(), 8),
    define_packet_field(
        "_sport", kInt, [](const Packet& p) { return port_of(p, 0); }, digest_header_bits(kHasPorts, 0, 16, false), 16),
    define_packet_field(
        "_dport", kInt, [](const Packet& p) { return port_of(p, 1); }, digest_header_bits(kHasPorts, 16, 16, false),
        16),
    define_packet_field(
        "_flow", kFlow, [](const Packet& p) { return flow_of(p); }, digest_flow(), 64, 5),
    define_packet_field(
        "_iplen", kInt, [](const Packet& p) { return unless_negative(ip_length(p)); }, digest_ip_length(), 32, 2),
    define_packet_field(
        "_paylen", kInt, [](const Packet& p) { return unless_negative(payload_of(p).length); }, digest_payload_length(),
        32, 4),
    define_packet_field(
        "_transport_payload", kBytes,
        [](const Packet& p) {
          if (const AnnexTrailer trailer = annex_trailer_of(p);
              trailer.is_decrypted && !is_rewritten_message(trailer.tag)) [[unlikely]]
            return Speculated<Bytes>{annexed_messages(p), true};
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
  _http2_head = _made_message(_packet, 6)
  _detail = if(_carries_messages(_packet) and _http2_head is not null, concat(_http_start(_http2_head, 0), " ", _http_start(_http2_head, 1)), _plain_detail)
  _plain_detail = _http_start_line(payload) ?? concat("TLS hello ", _tls_server_name(_tls_hello(_tls_handshake(payload))))
  _info = _file_info ?? if(udp, concat(_dns_info, _dns_outcome), concat(_describe(_packet), " ", _detail)) ?? _describe(_packet)
})"}),
};

}  // namespace
}  // namespace tq
