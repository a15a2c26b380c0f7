// ARP (RFC 826) and reverse ARP.
#include "protocols/declare.h"
#include "protocols/decode/framing.h"

namespace tq {
namespace {

// Points past the end rather than nowhere, so that no linker can fold this function into ip_framing().
Next arp_framing(Bytes header) { return {nullptr, header.size}; }

const bool kArpDefined[] = {
    register_framing(Numbering::EtherType, {0x0806, 0x8035}, arp_framing),
    define_header("_arp_header", arp_framing),
    register_protocol({"arp", R"(
type arp at _arp_header(_packet) {                         # Address Resolution Protocol
  hw.type: u16                                             # Hardware type
  proto.type: u16                                          # Protocol type
  hw.size: u8                                              # Size of a hardware address
  proto.size: u8                                           # Size of a protocol address
  opcode: u16                                              # 1 for a request, 2 for a reply
  _sender_hardware: bytes(this[4])
  _sender_address: bytes(this[5])
  _target_hardware: bytes(this[4])
  _target_address: bytes(this[5])
  _is_ipv4 = _number_at(this, 2, 2) == 0x0800
  src.hw_mac = mac(_sender_hardware)                       # Sender's MAC address
  src.proto_ipv4 = if(_is_ipv4, addr(_sender_address), null)   # Sender's IP address
  dst.hw_mac = mac(_target_hardware)                       # Target's MAC address
  dst.proto_ipv4 = if(_is_ipv4, addr(_target_address), null)   # Target's IP address
  isgratuitous = opcode <= 2 and _sender_address == _target_address   # The sender announces its own address
})"}),
};

}  // namespace
}  // namespace tq
