// Frame Relay: the Q.922 address, then RFC 2427's routed and bridged encapsulations, or Cisco's.
#include "protocols/declare.h"
#include "protocols/decode/framing.h"

namespace tq {
namespace {

// The address ends at the first byte whose lowest bit is set. 0 if it is malformed.
size_t q922_address_size(Bytes header) {
  for (size_t size = 1; size <= std::min<size_t>(4, header.size); ++size) {
    if (header[size - 1] & 1) return size > 1 ? size : 0;
  }
  return 0;
}

Next frame_relay_framing(Bytes header) {
  size_t at = q922_address_size(header);
  if (at == 0 || !header.has(at, 2)) return {};
  if (header[at] != 0x03) return by_ether_type(header, at, at + 2);
  at += header[at + 1] == 0 ? 2 : 1;  // the control byte and any padding
  if (!header.has(at, 1)) return {};
  const uint8_t nlpid = header[at++];
  if (nlpid == 0xcc || nlpid == 0x8e) return {ip_framing, at};
  if (nlpid == 0xcf) return {ppp_framing, at};
  if (nlpid != 0x80 || !header.has(at, 5)) return {};
  const uint32_t organization = load_be32(header.data + at) >> 8;
  const uint16_t protocol = load_be16(header.data + at + 3);
  if (organization == 0x0080c2 && (protocol == 1 || protocol == 7)) return {ethernet_framing, at + 5};
  return organization == 0 ? by_ether_type(header, at + 3, at + 5) : Next{};
}

// After a two-byte address: routed IP, Cisco's EtherType, or a bridged frame with no tag.
inline size_t frame_relay_shortcut(const uint8_t* frame) {
  const size_t is_routed =
      (load_be16(frame + 2) == 0x03cc) | (load_be16(frame + 2) == 0x038e) | is_ip_ether_type(frame + 2);
  const size_t is_bridged = (load_be64(frame + 2) == 0x0300800080c20007) & is_ip_ether_type(frame + 22);
  return shortcut_if((is_routed | is_bridged) & ((load_be16(frame) & 0x0101) == 0x0001), 4 + is_bridged * 20);
}

Next directed_frame_relay_framing(Bytes /*header*/) { return {frame_relay_framing, 1}; }

// The DLCI is split over the bytes of the address.
inline std::optional<int64_t> dlci_of(Bytes header) {
  const bool is_short = header.size >= 2 && (load_be16(header.data) & 0x0101) == 0x0001;
  const size_t size = is_short ? 2 : q922_address_size(header);
  if (size == 0) return std::nullopt;
  int64_t dlci = (header[0] >> 2) << 4 | header[1] >> 4;
  if (size == 4) dlci = dlci << 7 | header[2] >> 1;
  if (size > 2 && !(header[size - 1] & 2)) dlci = dlci << 6 | header[size - 1] >> 2;
  return dlci;
}

const bool kFrameRelayDefined[] = {
    register_framing(Numbering::LinkType, {107}, frame_relay_framing),
    register_framing(Numbering::LinkType, {206}, directed_frame_relay_framing),
    register_shortcut<frame_relay_shortcut>({107}),
    define_header("_frame_relay_header", frame_relay_framing),
    define("_dlci", "", {kBytes}, kInt, [](Bytes header) { return dlci_of(header); }, {23}),
    register_protocol({"fr", R"(
type fr at _frame_relay_header(_packet) {                # Frame Relay
  dlci = _dlci(this)                                     # Data link connection identifier
  cr: bits(1) at bit 6 as bool                           # Command or response
  fecn: bits(1) at bit 12 as bool                        # Forward congestion notification
  becn: bits(1) at bit 13 as bool                        # Backward congestion notification
  de: bits(1) at bit 14 as bool                          # Discard eligible
  _is_ip = _iplen(_packet) is not null
  is_routed_ip = _is_ip and _ethernet_header(_packet) is null        # Carries IP directly
  is_bridged_ip = _is_ip and _ethernet_header(_packet) is not null   # Carries IP in an Ethernet frame
})"}),
};

}  // namespace
}  // namespace tq
