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
constexpr uint8_t kHasIp = kHasIpv4 | kHasIpv6;
constexpr uint8_t kHasPorts = kHasTcp | kHasUdp | kHasSctp;

constexpr uint8_t kProtoIcmp = 1;
constexpr uint8_t kProtoTcp = 6;
constexpr uint8_t kProtoUdp = 17;
constexpr uint8_t kProtoFragment = 44;
constexpr uint8_t kProtoIcmpv6 = 58;
constexpr uint8_t kProtoSctp = 132;

constexpr uint8_t kTcpSyn = 2;
constexpr uint8_t kTcpAck = 16;

constexpr uint8_t transport_flag(uint8_t proto) {
  return proto == kProtoTcp ? kHasTcp : proto == kProtoUdp ? kHasUdp : proto == kProtoSctp ? kHasSctp : 0;
}

constexpr bool is_ipv6_extension(uint8_t proto) {
  return proto == 0 || proto == 43 || proto == kProtoFragment || proto == 51 || proto == 60 || proto == 140;
}
// The size of an extension header, from its type and its second byte.
constexpr size_t ipv6_extension_size(uint8_t proto, size_t length) {
  return proto == kProtoFragment ? 8 : proto == 51 ? (length + 2) * 4 : (length + 1) * 8;
}

// Fills in `layers` for any packet. decode_layers() calls it for those of no common shape.
void decode_by_walking(Packet& packet);

// The captured bytes up to the end of the IP packet.
inline Bytes through_ip(const Packet& packet) { return {packet.data, packet.caplen - packet.layers.trailer}; }

// From the header that `proto` names to the end of the IP packet; empty if that header is not in this packet.
inline Bytes transport_bytes(const Packet& packet) {
  return packet.layers.transport ? through_ip(packet).from(packet.layers.transport) : Bytes{};
}

// The length of the IP packet on the wire, or -1 if there is none or its length was cut off.
int64_t ip_length(const Packet& packet);

// What follows a TCP or UDP header.
struct Payload {
  Bytes captured;
  int64_t length = -1;  // on the wire; -1 if there is no such header, or it is malformed or cut before its length
};
Payload payload_of(const Packet& packet);

}  // namespace tq
