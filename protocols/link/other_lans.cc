// IP over Token Ring (RFC 1042), FDDI (RFC 1390), InfiniBand (RFC 4391) and FireWire (RFC 2734).
#include "protocols/decode/framing.h"

namespace tq {
namespace {

// A source address with its top bit set is followed by a route, which starts with its length.
Next token_ring_framing(Bytes header) {
  if (!header.has(0, 15) || header[1] >> 6 != 1) return {};
  return {llc_framing, 14U + (header[8] & 0x80 ? header[14] & 31U : 0U)};
}

Next fddi_framing(Bytes header) { return (header[0] & 0x70) == 0x50 ? Next{llc_framing, 13} : Next{}; }

// The link type starts with an EtherType and two zero bytes, but Linux puts 40 bytes of its own before those.
Next infiniband_framing(Bytes header) {
  const Next bare = by_ether_type(header, 0, 4);
  return bare.framing && header.has(2, 2) && load_be16(header.data + 2) == 0 ? bare : by_ether_type(header, 40, 44);
}

Next firewire_framing(Bytes header) { return by_ether_type(header, 16, 18); }

const bool kOtherLansDefined[] = {
    register_framing(Numbering::LinkType, {242}, infiniband_framing),
    register_framing(Numbering::LinkType, {138}, firewire_framing),
    register_framing(Numbering::LinkType, {6}, token_ring_framing),
    register_framing(Numbering::LinkType, {10}, fddi_framing),
};

}  // namespace
}  // namespace tq
