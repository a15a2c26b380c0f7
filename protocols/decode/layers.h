// The meaning of Packet::layers, and the parts of a packet that it locates.
#pragma once

#include "types/packet.h"

namespace tq {

// Bits of Layers::flags.
constexpr uint8_t kHasIpv4 = 1;
constexpr uint8_t kHasIpv6 = 2;
constexpr uint8_t kHasProto = 4;  // the snap length did not cut off `proto`
constexpr uint8_t kHasTcp = 8;    // these three: at least one byte of that header was captured
constexpr uint8_t kHasUdp = 16;
constexpr uint8_t kHasSctp = 32;
constexpr uint8_t kIsFragment = 64;
constexpr uint8_t kHasUdpLite = 128;
constexpr uint8_t kHasIp = kHasIpv4 | kHasIpv6;
constexpr uint8_t kHasPorts = kHasTcp | kHasUdp | kHasSctp | kHasUdpLite;

constexpr uint8_t kProtoIcmp = 1;
constexpr uint8_t kProtoTcp = 6;
constexpr uint8_t kProtoUdp = 17;
constexpr uint8_t kProtoFragment = 44;
constexpr uint8_t kProtoAuthentication = 51;
constexpr uint8_t kProtoIcmpv6 = 58;
constexpr uint8_t kProtoSctp = 132;
constexpr uint8_t kProtoUdpLite = 136;

constexpr uint8_t kTcpSyn = 2;
constexpr uint8_t kTcpAck = 16;

constexpr uint8_t transport_flag(uint8_t proto) {
  return proto == kProtoTcp       ? kHasTcp
         : proto == kProtoUdp     ? kHasUdp
         : proto == kProtoSctp    ? kHasSctp
         : proto == kProtoUdpLite ? kHasUdpLite
                                  : 0;
}

constexpr bool is_ipv6_extension(uint8_t proto) {
  return proto == 0 || proto == 43 || proto == kProtoFragment || proto == kProtoAuthentication || proto == 60 ||
         proto == 140;
}
// The size of an extension header, from its type and its second byte.
constexpr size_t ipv6_extension_size(uint8_t proto, size_t length) {
  return proto == kProtoFragment ? 8 : proto == kProtoAuthentication ? (length + 2) * 4 : (length + 1) * 8;
}

// Fills in `layers` for any packet. decode_layers() calls it for those of no common shape.
void decode_by_walking(Packet& packet);

// The captured bytes up to the end of the IP packet.
inline Bytes through_ip(const Packet& packet) { return {packet.data, packet.caplen - packet.layers.trailer}; }

// From the header that `proto` names to the end of the IP packet; empty if that header is not in this packet.
inline Bytes transport_bytes(const Packet& packet) {
  return packet.layers.transport ? through_ip(packet).from(packet.layers.transport) : Bytes{};
}

// The length of an IP packet whose header says 0, as segmentation offload and jumbograms leave it.
int64_t length_in_place_of_zero(const Packet& packet);

// The length of the IP packet on the wire, or -1 if there is none or its length was cut off.
inline int64_t ip_length(const Packet& packet) {
  const int64_t v6 = packet.layers.flags & kHasIpv6;
  static_assert(kHasIpv6 == 2);
  const int64_t end = packet.layers.network + 4 + v6;
  if (!(packet.layers.flags & kHasIp) || end > packet.caplen) [[unlikely]]
    return -1;
  const int64_t declared = load_be16(packet.data + end - 2);
  return declared ? declared + 20 * v6 : length_in_place_of_zero(packet);
}

// What follows a TCP or UDP header.
struct Payload {
  Bytes captured;
  int64_t length = -1;  // on the wire; -1 if there is no such header, or it is malformed or cut before its length
};
// TCP and UDP come mixed, so both are worked out, and masks choose.
inline Payload payload_of(const Packet& packet) {
  const Layers& layers = packet.layers;
  const int64_t is_tcp = -int64_t{(layers.flags & kHasTcp) != 0};
  const int64_t is_udp = -int64_t{(layers.flags & kHasUdp) != 0};
  const uint8_t* segment = packet.data + (layers.transport & (is_tcp | is_udp));
  const int64_t captured = static_cast<int64_t>(through_ip(packet).size) - layers.transport;
  const int64_t tcp_header = (segment[12] >> 4) * int64_t{4};
  const int64_t udp_length = load_be16(segment + 4);
  const int64_t header = (tcp_header & is_tcp) | (8 & is_udp);
  const int64_t udp_limit = udp_length | (INT64_MAX & ~(is_udp & -int64_t{(captured >= 6) & (udp_length >= 8)}));
  const int64_t length = std::min(ip_length(packet) - (layers.transport - layers.network), udp_limit);
  const int64_t valid =
      (is_udp | (is_tcp & -int64_t{(captured > 12) & (tcp_header >= 20)})) & -int64_t{length >= header};
  const int64_t end = std::min(length, captured);
  const int64_t start = std::min(header, end);
  const auto address = reinterpret_cast<uintptr_t>(segment + (start & valid)) & valid;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return {{reinterpret_cast<const uint8_t*>(address), static_cast<size_t>((end - start) & valid)},
          (length - header) | ~valid};
}

}  // namespace tq
