// ICMP (RFC 792) and ICMPv6 (RFC 4443, RFC 4861).
#include "protocols/declare.h"
#include "protocols/decode/layers.h"

namespace tq {
namespace {

// What follows the IP header and the extension headers of a quoted packet.
struct QuotedPayload {
  explicit QuotedPayload(Bytes ip) {
    if (ip.has(0, 10) && ip[0] >> 4 == 4) {
      proto = ip[9];
      if ((load_be16(ip.data + 6) & 0x1fff) == 0) start = ip.from((ip[0] & 15) * size_t{4});
    } else if (ip.has(0, 7) && ip[0] >> 4 == 6) {
      uint8_t next = ip[6];
      for (start = ip.from(40); is_ipv6_extension(next) && start.has(0, 4);) {
        const bool is_later_fragment = next == kProtoFragment && load_be16(start.data + 2) >> 3;
        const size_t size = ipv6_extension_size(next, start[1]);
        next = start[0];
        start = is_later_fragment ? Bytes{} : start.from(size);
      }
      proto = next;
    }
  }

  std::optional<int64_t> proto;
  Bytes start;  // empty in a later fragment
};

const bool kIcmpDefined[] = {
    define("_quoted_proto", "", {kBytes}, kInt, [](Bytes ip) { return QuotedPayload(ip).proto; }),
    define("_quoted_payload", "", {kBytes}, kBytes, [](Bytes ip) { return QuotedPayload(ip).start; }),
    define_transport_header("_icmp_header", kProtoIcmp),
    define_transport_header("_icmpv6_header", kProtoIcmpv6),
    register_protocol({"_quoted", R"(
type _quoted {
  size length(this)
  version: bits(4)
  switch version {
    case 4 { id: u16 at 4, ttl: u8 at 8, src: ipv4 at 12, dst: ipv4 }
    case 6 { ttl: u8 at 7, src: ipv6, dst: ipv6 }
  }
  proto = _quoted_proto(this) as IpProto
  _ports = if(proto in [6, 17, 132, 136], _quoted_payload(this), null)
  sport = _number_at(_ports, 0, 2)
  dport = _number_at(_ports, 2, 2)
})"}),
    register_protocol({"icmp", R"(
type icmp at _icmp_header(_packet) {                       # Internet Control Message Protocol
  type: u8                                                 # Type: 8 is an echo request, 0 its reply, 3 unreachable
  code: u8                                                 # Code
  checksum: u16                                            # Checksum
  _first: u16
  _second: u16
  _is_query = this[0] in [0, 8, 13, 14, 15, 16, 17, 18]
  ident = if(_is_query, _first, null)                      # Identifier of a request or reply
  seq = if(_is_query, _second, null)                       # Sequence number of a request or reply
  mtu = if(this[0] == 3 and code == 4, _second, null)      # MTU of the next hop
  resptime = seconds(_echo_time(_packet)) * 1000           # Of a reply: milliseconds since its request
  _quoted: _quoted from slice(this, 8) if this[0] in [3, 4, 5, 11, 12]
  quoted.src = _quoted.src          # Of the packet that an error quotes: the source
  quoted.dst = _quoted.dst          # The destination
  quoted.proto = _quoted.proto      # The protocol
  quoted.sport = _quoted.sport      # The source port
  quoted.dport = _quoted.dport      # The destination port
  quoted.ttl = _quoted.ttl          # The time to live that it had left
  quoted.id = _quoted.id            # The identification
})"}),
    register_protocol({"icmpv6", R"(
type option {
  size 8 * words
  type: u8, words: u8
  switch type {
    case [1, 2] { link_address: mac }
    case 3 { prefix_length: u8, flags: u8, valid: u32, preferred: u32, prefix: ipv6 at 16 }
    case 5 { mtu: u32 at 4 }
    case 25 { resolvers: ipv6[..] at 8 }
  }
}
type group { kind: u8, extra_words: u8, count: u16, address: ipv6, sources: ipv6[count], extra: bytes(extra_words * 4) }

type icmpv6 at _icmpv6_header(_packet) {                           # ICMP for IPv6
  type: u8                                                         # Type: 128 is an echo request, 129 its reply
  code: u8                                                         # Code
  checksum: u16                                                    # Checksum
  _first: u16
  _second: u16
  _target: ipv6
  echo.identifier = if(this[0] in [128, 129], _first, null)        # Identifier of an echo
  echo.sequence_number = if(this[0] in [128, 129], _second, null)  # Sequence number of an echo
  mtu = if(this[0] == 2, (_first << 16) + _second, null)           # MTU of the next hop
  nd.ns.target_address = if(this[0] == 135, _target, null)         # Target of a neighbor solicitation
  nd.na.target_address = if(this[0] == 136, _target, null)         # Target of a neighbor advertisement
  resptime = seconds(_echo_time(_packet)) * 1000                   # Of an echo reply: milliseconds since its request
  _quoted: _quoted from slice(this, 8) if this[0] in [1..4]
  quoted.src = _quoted.src          # Of the packet that an error quotes: the source
  quoted.dst = _quoted.dst          # The destination
  quoted.proto = _quoted.proto      # The protocol
  quoted.sport = _quoted.sport      # The source port
  quoted.dport = _quoted.dport      # The destination port
  quoted.ttl = _quoted.ttl          # The time to live that it had left
  nd.na.flag.r = if(this[0] == 136, bool(_first & 0x8000), null)   # The advertising neighbor is a router
  nd.ra.cur_hop_limit = if(this[0] == 134, _first >> 8, null)      # The hop limit that a router advises
  nd.ra.flag.m = if(this[0] == 134, bool(_first & 0x80), null)     # Addresses come from DHCPv6
  nd.ra.flag.o = if(this[0] == 134, bool(_first & 0x40), null)     # Other settings do
  nd.ra.router_lifetime = if(this[0] == 134, _second, null)        # Seconds for which it is a default router
  _options: option[..] from slice(this, if(this[0] == 133, 8, if(this[0] == 134, 16, if(this[0] == 137, 40, 24)))) if this[0] in [133..137]
  opt.type = _options.type                                         # Types of the options of neighbor discovery
  opt.linkaddr = pick(_options.link_address)                       # The link-layer address
  opt.prefix = present(_options.prefix)                            # The prefixes on the link
  opt.prefix.length = present(_options.prefix_length)              # Their lengths
  opt.prefix.valid_lifetime = present(_options.valid)              # Seconds for which they are valid
  opt.prefix.preferred_lifetime = present(_options.preferred)      # And preferred
  opt.mtu = pick(_options.mtu)                                     # The link's MTU
  opt.rdnss = present(_options.resolvers)                          # Name servers
  mld.multicast_address = if(this[0] in [130..132], _target, null) # The group of an MLD query, report or leave (RFC 2710)
  _delay = if(_first >= 0x8000 and length(this) >= 28, ((_first & 0xfff) + 0x1000) << ((_first >> 12 & 7) + 3), _first)
  mld.maximum_response_delay = if(this[0] == 130, _delay, null)    # Milliseconds within which to answer a query
  _groups: group[..] from slice(this, 8) if this[0] == 143
  mldr.mar.record_type = _groups.kind                              # Of an MLDv2 report (RFC 3810): what each record does
  mldr.mar.multicast_address = _groups.address                     # The groups
  mldr.mar.source_address = present(_groups.sources)               # The sources
  _payload = slice(this, 8)
})"}),
};

}  // namespace
}  // namespace tq
