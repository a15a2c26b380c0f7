// BSD's loopback headers, and the pseudo-headers of packet filters' logs and of taps.
#include "protocols/declare.h"
#include "protocols/decode/framing.h"

namespace tq {
namespace {

bool is_ip_family(uint32_t family) {
  // AF_INET, then AF_INET6 on Linux, Windows, NetBSD and OpenBSD, FreeBSD, and macOS.
  return family == 2 || family == 10 || family == 23 || family == 24 || family == 28 || family == 30;
}

// An address family, in the byte order of the capturing host.
Next loopback_framing(Bytes header) {
  if (!header.has(0, 4)) return {};
  if (load_be16(header.data) == 0xff03) return {ppp_framing, 2};  // as FreeBSD's PPP interfaces gave it
  const uint32_t family = std::min(load<uint32_t>(header.data), load_be32(header.data));
  return {is_ip_family(family) ? ip_framing : find_framing(Numbering::EtherType, family & 0xffff), 4};
}

Next pflog_framing(Bytes header) {
  return header.has(0, 2) && is_ip_family(header[1]) ? Next{ip_framing, round_up(header[0], 4)} : Next{};
}

// Attributes in the host's byte order, of which number 9 is the packet. Outside the families of IP, the
// EtherType in number 1 names it.
Next nflog_framing(Bytes header) {
  std::optional<size_t> type_at;
  for (size_t at = 4; header.has(at, 4);) {
    // The high byte of an attribute's number holds only two flags.
    const bool swapped = (header[at + 2] & 0x3f) == 0;
    const size_t size = swapped ? load_be16(header.data + at) : load<uint16_t>(header.data + at);
    const uint8_t attribute = header[at + (swapped ? 3 : 2)];
    if (attribute == 1) type_at = at + 4;
    if (attribute == 9 && is_ip_family(header[0])) return {ip_framing, at + 4};
    if (attribute == 9) return type_at ? by_ether_type(header, *type_at, at + 4) : Next{};
    at += round_up(std::max<size_t>(size, 4), 4);
  }
  return {};
}

// Apple's PKTAP: its own length, then the link type of the frame after it. A flag marks version 2, which has
// them in fewer bytes.
Next pktap_framing(Bytes header) {
  constexpr uint32_t kIsVersion2 = 0x80000;
  if (header.has(36, 4) && (load<uint32_t>(header.data + 36) & kIsVersion2))
    return {find_framing(Numbering::LinkType, load<uint16_t>(header.data + 6)), header[0]};
  if (!header.has(0, 12)) return {};
  return {find_framing(Numbering::LinkType, load<uint16_t>(header.data + 8)), load<uint32_t>(header.data)};
}

template <size_t kSize>
Next ip_after(Bytes /*header*/) {
  return {ip_framing, kSize};
}

const bool kLoopbackDefined[] = {
    register_framing(Numbering::LinkType, {0, 108}, loopback_framing),
    register_framing(Numbering::LinkType, {117}, pflog_framing),
    register_framing(Numbering::LinkType, {239}, nflog_framing),
    register_framing(Numbering::LinkType, {258}, pktap_framing),
    register_framing(Numbering::LinkType, {109}, ip_after<12>),  // OpenBSD's IPsec interface
    register_framing(Numbering::LinkType, {226}, ip_after<24>),  // Solaris's ipnet
};

}  // namespace
}  // namespace tq
