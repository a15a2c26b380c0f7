// ICMP (RFC 792) and ICMPv6 (RFC 4443, RFC 4861).
#include "protocols/declare.h"

namespace tq {
namespace {

const bool kIcmpDefined[] = {
    define_transport_header("_icmp_header", kProtoIcmp),
    define_transport_header("_icmpv6_header", kProtoIcmpv6),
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
})"}),
    register_protocol({"icmpv6", R"(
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
  _payload = slice(this, 8)
})"}),
};

}  // namespace
}  // namespace tq
