// The link types of Juniper's routers. Each frame starts with "MGC", flags and perhaps extensions.
#include "protocols/declare.h"
#include "protocols/decode/framing.h"

namespace tq {
namespace {

// `kInner` is the link type of what follows, unless the router has taken that header off.
template <uint32_t kInner>
Next juniper_framing(Bytes header) {
  constexpr uint8_t kHasExtensions = 0x80;
  constexpr uint8_t kHasNoLinkHeader = 0x02;
  if (!header.has(0, 6) || !header.text().starts_with("MGC")) return {};
  const size_t size = header[3] & kHasExtensions ? 6 + load_be16(header.data + 4) : 4;
  if (!(header[3] & kHasNoLinkHeader)) return {find_framing(Numbering::LinkType, kInner), size};
  // A number of Juniper's own, least significant byte first, then names the protocol. Some name a change, such as from
  // MPLS to IP, and the packet is then as it is after that.
  const uint8_t protocol = header.has(size, 4) ? header[size] : 0;
  if (protocol == 2 || protocol == 3 || protocol == 6 || protocol == 7) return {ip_framing, size + 4};
  const bool is_mpls = protocol == 4 || protocol == 5 || protocol == 8;
  return {is_mpls ? find_framing(Numbering::EtherType, 0x8847) : nullptr, size + 4};
}

const bool kJuniperDefined[] = {
    register_framing(Numbering::LinkType, {178, 167}, juniper_framing<kLinkEthernet>),  // Ethernet, and PPPoE over it
    register_framing(Numbering::LinkType, {179}, juniper_framing<9>),                   // PPP
    register_framing(Numbering::LinkType, {180}, juniper_framing<107>),                 // Frame Relay
    register_framing(Numbering::LinkType, {181}, juniper_framing<104>),                 // Cisco HDLC
};

}  // namespace
}  // namespace tq
