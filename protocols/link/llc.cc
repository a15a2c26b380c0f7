// IEEE 802.2 LLC and SNAP, with the bridged frames of RFC 2684.
#include "protocols/declare.h"
#include "protocols/decode/framing.h"

namespace tq {

Next llc_framing(Bytes header) {
  constexpr uint32_t kBridging = 0x0080c2;
  if (!header.has(0, 3) || header[2] != 0x03) return {};
  if (header[0] == 0x06 && header[1] == 0x06) return {ip_framing, 3};
  if (header[0] != 0xaa || header[1] != 0xaa || !header.has(0, 8)) return {};
  const uint32_t organization = load_be32(header.data + 2) & 0xffffff;
  const uint16_t protocol = load_be16(header.data + 6);
  if (organization == kBridging && (protocol == 1 || protocol == 7)) return {ethernet_framing, 10};
  return organization == 0 || organization == 0xf8 ? by_ether_type(header, 6, 8) : Next{};
}

namespace {

const bool kLlcDefined[] = {
    define_header("_llc_header", llc_framing),
    register_protocol({"llc", R"(
type llc at _llc_header(_packet) {                           # Logical Link Control, with SNAP
  dsap: u8                                                   # Destination service access point
  ssap: u8                                                   # Source service access point
  _first: u8
  control = if(_first & 3 == 3, _first, _first + (this[3] << 8))   # Control field
  oui = if(dsap == 0xaa and ssap == 0xaa, _number_at(this, 3, 3), null)   # Organization code of a SNAP header
  type = if(oui in [0, 0xf8], _number_at(this, 6, 2), null)  # EtherType of a SNAP header
  cisco_pid = if(oui == 0x00000c, _number_at(this, 6, 2), null)   # Protocol of a SNAP header of Cisco's
  _payload = slice(this, if(oui is null, 3, 8))
})"}),
};

}  // namespace
}  // namespace tq
