// PPP (RFC 1661), in HDLC-like framing (RFC 1662) or over Ethernet (RFC 2516), and Cisco HDLC.
#include "protocols/declare.h"
#include "protocols/decode/framing.h"

namespace tq {

// From the protocol number, which takes one byte if that is odd.
Next ppp_framing(Bytes header) {
  if (header[0] & 1) return {find_framing(Numbering::PppProtocol, header[0]), 1};
  // Cisco's discovery protocol is passed on under the number that it has on other links.
  if (header.has(0, 2) && load_be16(header.data) == 0x0207) return {nullptr, 2, 0x2000};
  return header.has(0, 2) ? Next{find_framing(Numbering::PppProtocol, load_be16(header.data)), 2} : Next{};
}

namespace {

Next cisco_hdlc_framing(Bytes header) {
  constexpr uint16_t kSlarp = 0x8035;  // Cisco's keepalives, which take the number of reverse ARP
  return header.has(2, 2) && load_be16(header.data + 2) == kSlarp ? Next{} : by_ether_type(header, 2, 4);
}

// Captures of serial links mix up PPP and Cisco HDLC, but the address byte tells.
Next serial_framing(Bytes header) {
  if (header[0] == 0x0f || header[0] == 0x8f) return {cisco_hdlc_framing, 0};
  return {ppp_framing, header[0] == 0xff ? 2U : 0U};
}

Next directed_serial_framing(Bytes /*header*/) { return {serial_framing, 1}; }
Next pppoe_framing(Bytes header) { return header.has(1, 1) && header[1] == 0 ? Next{ppp_framing, 6} : Next{}; }
// RFC 3518: flags and a MAC type, then the frame.
Next bridged_ppp_framing(Bytes header) {
  return header.has(1, 1) && header[1] == 1 ? Next{ethernet_framing, 2} : Next{};
}

// RFC 1990, where a packet is both the first fragment and the last. The four bits after those flags may hold a class.
Next multilink_framing(Bytes header) { return (header[0] & 0xc3) == 0xc0 ? Next{ppp_framing, 4} : Next{}; }

const bool kPppDefined[] = {
    register_framing(Numbering::LinkType, {9, 50}, serial_framing),
    register_framing(Numbering::LinkType, {104, 112}, cisco_hdlc_framing),
    register_framing(Numbering::LinkType, {204, 205}, directed_serial_framing),
    register_framing(Numbering::LinkType, {51}, pppoe_framing),
    register_framing(Numbering::EtherType, {0x8863, 0x8864}, pppoe_framing),
    register_framing(Numbering::EtherType, {0x880b}, serial_framing),
    register_framing(Numbering::PppProtocol, {0x31}, bridged_ppp_framing),
    register_framing(Numbering::PppProtocol, {0x3d}, multilink_framing),
    register_shortcut({104, 112}, [](const uint8_t* frame) { return shortcut_if(is_ip_ether_type(frame + 2), 4); }),
    define_header("_ppp_header", ppp_framing),
    define_header("_pppoe_header", pppoe_framing),
    define_header("_cisco_hdlc_header", cisco_hdlc_framing),
    register_protocol({"ppp", R"(
type ppp at _ppp_header(_packet) {           # Point-to-Point Protocol
  _size = 2 - (this[0] & 1)
  protocol = _number_at(this, 0, _size)      # Protocol: 0x21 is IPv4, 0x57 IPv6, 0xc021 LCP
  _payload = slice(this, _size)
})"}),
    register_protocol({"pppoe", R"(
type pppoe at _pppoe_header(_packet) {       # PPP over Ethernet, session or discovery
  version: bits(4)                           # Version
  type: bits(4)                              # Type
  code: u8                                   # Code: 0 for session data
  session_id: u16                            # Session identifier
  payload_length: u16                        # Payload length
})"}),
    register_protocol({"chdlc", R"(
type chdlc at _cisco_hdlc_header(_packet) {  # Cisco HDLC
  address: u8                                # 0x0f for unicast, 0x8f for multicast
  control: u8                                # Control field
  protocol: u16                              # EtherType
})"}),
};

}  // namespace
}  // namespace tq
