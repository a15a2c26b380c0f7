// Ethernet, with IEEE 802.1Q and 802.1ad tags.
#include "protocols/declare.h"
#include "protocols/decode/framing.h"

namespace tq {
namespace {

// A number up to 1500 is a length, and LLC follows.
Next by_type_or_length(Bytes header, size_t at) {
  if (header.has(at, 2) && load_be16(header.data + at) <= 1500) return {llc_framing, at + 2};
  return by_ether_type(header, at, at + 2);
}

}  // namespace

Next ethernet_framing(Bytes header) {
  // Cisco's ISL wraps the whole frame, and is told by its destination.
  const bool is_isl =
      header.has(0, 6) && (load_be32(header.data) & ~0x02000000U) == 0x01000c00 && header[4] == 0 && header[5] < 16;
  return is_isl ? Next{ethernet_framing, 26} : by_type_or_length(header, 12);
}

namespace {

Next vlan_framing(Bytes header) { return by_type_or_length(header, 2); }

// That many bytes, then a whole frame.
template <size_t kSize>
Next ethernet_after(Bytes /*header*/) {
  return {ethernet_framing, kSize};
}

// A switch's tag of that many bytes, with an EtherType after it.
template <size_t kSize>
Next switch_tag_framing(Bytes header) {
  return by_type_or_length(header, kSize);
}

// Arista's timestamp, of 64 or 48 bits.
Next arista_framing(Bytes header) {
  return header.has(0, 4) ? by_type_or_length(header, (header[3] >> 4) == 2 ? 10 : 12) : Next{};
}

// IEEE 802.1AE, where it only signs the frame.
Next macsec_framing(Bytes header) {
  return header[0] & 0x0c ? Next{} : by_type_or_length(header, header[0] & 0x20 ? 14 : 6);
}

// RFC 6325, with its options counted in words.
Next trill_framing(Bytes header) {
  return header.has(0, 2) ? Next{ethernet_framing, 6 + 4 * size_t{load_be16(header.data) >> 6 & 31U}} : Next{};
}

const bool kEthernetDefined[] = {
    register_framing(Numbering::LinkType, {kLinkEthernet}, ethernet_framing),
    register_framing(Numbering::EtherType, {0x6558}, ethernet_framing),
    register_framing(Numbering::EtherType, {0x8100, 0x88a8, 0x9100, 0x9200}, vlan_framing),
    register_framing(Numbering::EtherType, {0x88e7}, ethernet_after<4>),  // 802.1ah
    register_framing(Numbering::EtherType, {0x8903}, ethernet_after<2>),  // FabricPath
    register_framing(Numbering::LinkType, {240}, ethernet_after<4>),      // Hilscher netANALYZER
    register_framing(Numbering::EtherType, {0x8870}, llc_framing),        // in a jumbo frame
    register_framing(Numbering::EtherType, {0xd28b}, arista_framing),
    register_framing(Numbering::EtherType, {0x88e5}, macsec_framing),
    register_framing(Numbering::EtherType, {0x22f3}, trill_framing),
    register_framing(Numbering::EtherType, {0x8926, 0x892f}, switch_tag_framing<4>),  // VN-Tag, HSR
    register_framing(Numbering::EtherType, {0x893f, 0x8909}, switch_tag_framing<6>),  // 802.1BR, Cisco TrustSec
    define_header("_ethernet_header", ethernet_framing),
    define_header("_vlan_header", vlan_framing),
    define("_vlan_ids", "", {kPacket}, list_of(kInt),
           [](const Call& call, const Packet& packet) {
             ListBuilder<int64_t> ids(call.arena);
             walk_headers(packet, [&](Framing framing, Bytes header) {
               if (framing == vlan_framing && header.has(0, 2)) ids.add(load_be16(header.data) & 0xfff);
               return false;
             });
             return ids.finish();
           },
           {.cost = 12, .reach = Reach::Headers}),
    register_protocol({"eth", R"(
type eth at _ethernet_header(_packet) {      # Ethernet
  dst: mac                                   # Destination address
  src: mac                                   # Source address
  _kind: u16
  type = if(_kind > 1500, _kind, null)       # EtherType
  len = if(_kind <= 1500, _kind, null)       # Length of an IEEE 802.3 frame's payload
  addr = [dst, src]                          # Either address
  dst.ig: bits(1) at bit 7 as bool           # The destination is a group: multicast or broadcast
  src.lg: bits(1) at bit 54 as bool          # The source is locally administered
  _payload = slice(this, 14)
})"}),
    register_protocol({"vlan", R"(
type vlan at _vlan_header(_packet) {         # The outer VLAN tag
  priority: bits(3)                          # Priority
  dei: bits(1) as bool                       # Drop eligible
  id: bits(12)                               # VLAN identifier
  _kind: u16
  etype = if(_kind > 1500, _kind, null)      # EtherType after the tag
  ids = _vlan_ids(_packet)                   # The identifiers of every tag, from the outermost
})"}),
};

}  // namespace
}  // namespace tq
