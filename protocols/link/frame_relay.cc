// Frame Relay: the Q.922 address, then RFC 2427's routed and bridged encapsulations, or Cisco's.
#include "base/cpu.h"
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

// After a two-byte address: routed IP, Cisco's EtherType, or a bridged frame with no tag. The words are those at
// bytes 0, 4, 8 and 20, as they lie in little-endian memory.
inline uint32_t shortcut_by(uint32_t start, uint32_t snap, uint32_t bridged, uint32_t inner) {
  const auto is_ip_type = [](uint32_t word) { return (word >> 16 == 0x0008) | (word >> 16 == 0xdd86); };
  const bool is_routed = (start >> 16 == 0xcc03) | (start >> 16 == 0x8e03) | is_ip_type(start);
  const bool is_bridged =
      (start >> 16 == 0x0003) & (snap == 0xc2800080) & ((bridged & 0xffff) == 0x0700) & is_ip_type(inner);
  const uint32_t applies = (is_routed | is_bridged) & ((start & 0x0101) == 0x0100);
  return kNoShortcut ^ (((4 + is_bridged * 20U) ^ kNoShortcut) & -applies);
}

size_t frame_relay_shortcut(const uint8_t* frame) {
  return shortcut_by(load<uint32_t>(frame), load<uint32_t>(frame + 4), load<uint32_t>(frame + 8),
                     load<uint32_t>(frame + 20));
}

void frame_relay_shortcuts(const FrameList& frames, int32_t* offsets) {
  constexpr size_t kAtOnce = 256;
  for (size_t first = 0; first < frames.count; first += kAtOnce) {
    with_best_vectors([base = frames.base, starts = frames.starts + first, out = offsets + first,
                       count = std::min(kAtOnce, frames.count - first)] {
      uint32_t words[4][kAtOnce];
      for (size_t i = 0; i < count; ++i) {
        const uint8_t* frame = opaque(base + starts[i]);
        words[0][i] = load<uint32_t>(frame);
        words[1][i] = load<uint32_t>(frame + 4);
        words[2][i] = load<uint32_t>(frame + 8);
        words[3][i] = load<uint32_t>(frame + 20);
      }
#pragma omp simd
      for (size_t i = 0; i < count; ++i)
        out[i] = static_cast<int32_t>(shortcut_by(words[0][i], words[1][i], words[2][i], words[3][i]));
    });
  }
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
    register_shortcut({107}, frame_relay_shortcut, frame_relay_shortcuts),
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
