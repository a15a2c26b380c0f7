// The headers that libpcap makes on Linux for the `any` interface: LINKTYPE_LINUX_SLL and LINUX_SLL2.
#include "protocols/declare.h"
#include "protocols/decode/framing.h"

namespace tq {
namespace {

constexpr uint16_t kFrameRelayHardware = 770;
constexpr uint16_t kRadiotapHardware = 803;
constexpr uint16_t kNetlinkHardware = 824;
constexpr uint32_t kLinkFrameRelay = 107;
constexpr uint32_t kLinkRadiotap = 127;

Next after_cooked_header(Bytes header, size_t hardware_at, size_t protocol_at, size_t size) {
  if (!header.has(0, size) || load_be16(header.data + hardware_at) == kNetlinkHardware) return {};
  if (load_be16(header.data + hardware_at) == kRadiotapHardware)
    return {find_framing(Numbering::LinkType, kLinkRadiotap), size};
  if (load_be16(header.data + hardware_at) == kFrameRelayHardware)
    return {find_framing(Numbering::LinkType, kLinkFrameRelay), size};
  switch (load_be16(header.data + protocol_at)) {
    case 3: return {ethernet_framing, size};
    case 4: return {llc_framing, size};
    default: return by_ether_type(header, protocol_at, size);
  }
}

Next cooked_framing(Bytes header) { return after_cooked_header(header, 2, 14, 16); }
Next cooked_v2_framing(Bytes header) { return after_cooked_header(header, 8, 0, 20); }

template <size_t kHardwareAt, size_t kProtocolAt, size_t kSize>
size_t cooked_shortcut(const uint8_t* frame) {
  const uint16_t hardware = load_be16(frame + kHardwareAt);
  return shortcut_if(
      is_ip_ether_type(frame + kProtocolAt) & (hardware != kNetlinkHardware) & (hardware != kFrameRelayHardware),
      kSize);
}

const bool kLinuxCookedDefined[] = {
    register_shortcut({113}, cooked_shortcut<2, 14, 16>),
    register_shortcut({276}, cooked_shortcut<8, 0, 20>),
    register_framing(Numbering::LinkType, {113}, cooked_framing),
    register_framing(Numbering::LinkType, {276}, cooked_v2_framing),
    register_protocol({"sll", R"(
type sll at if(_link_type(_packet) in [113, 276], _frame(_packet), null) {   # Linux cooked capture, either version
  _v2 = _link_type(_packet) == 276
  pkttype = if(_v2, this[10], _number_at(this, 0, 2))      # 0 to this host, 1 broadcast, 2 multicast, 3 to another, 4 sent
  hatype = _number_at(this, if(_v2, 8, 2), 2)              # ARPHRD type of the interface
  halen = if(_v2, this[11], _number_at(this, 4, 2))        # Length of the source's link address
  src.eth = if(halen == 6, mac(slice(this, if(_v2, 12, 6), 6)), null)   # Source MAC address
  _protocol = _number_at(this, if(_v2, 0, 14), 2)
  etype = if(_protocol > 1536, _protocol, null)            # EtherType
  ifindex = if(_v2, _number_at(this, 4, 4), null)          # Index of the interface
  _payload = slice(this, if(_v2, 20, 16))
})"}),
};

}  // namespace
}  // namespace tq
