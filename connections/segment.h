// What the tracker reads of a packet's headers.
#pragma once

#include "protocols/application/parser.h"
#include "protocols/decode/layers.h"

namespace tq {

// Whether `a` comes before `b` among sequence numbers, which wrap.
inline bool seq_before(uint32_t a, uint32_t b) { return static_cast<int32_t>(a - b) < 0; }

// The fields of TCP are zero if the packet is not TCP, or they were cut off.
struct Segment {
  static constexpr uint8_t kFin = 0x01;
  static constexpr uint8_t kSyn = 0x02;
  static constexpr uint8_t kRst = 0x04;
  static constexpr uint8_t kAck = 0x10;
  static constexpr uint8_t kControl = kFin | kSyn | kRst;

  Side side = 0;  // of its sender. Any order of the two ends serves, so long as both directions agree on it.
  uint8_t flags = 0;
  uint32_t seq = 0;
  uint32_t ack = 0;
  uint32_t length = 0;  // of the payload, on the wire

  bool has(uint8_t any_of) const { return flags & any_of; }
  bool is_opening() const { return (flags & (kSyn | kAck)) == kSyn; }
  uint32_t data_seq() const { return seq + static_cast<uint32_t>(has(kSyn)); }
  uint32_t data_end() const { return data_seq() + length; }
};

// The packet must have addresses. `ports` are two numbers of two bytes that tell equal addresses apart.
inline Side side_of(const Packet& packet, const uint8_t* ports) {
  const uint8_t* ip = packet.data + packet.layers.network;
  const bool is_v4 = packet.layers.flags & kHasIpv4;
  const uint64_t source = is_v4 ? load<uint32_t>(ip + 12) : load<uint64_t>(ip + 16);
  const uint64_t destination = is_v4 ? load<uint32_t>(ip + 16) : load<uint64_t>(ip + 32);
  if (source != destination) [[likely]]
    return source < destination;
  const int order = is_v4 ? 0 : std::memcmp(ip + 8, ip + 24, 8);
  return order ? order < 0 : load<uint16_t>(ports) < load<uint16_t>(ports + 2);
}

// The packet must have ports.
inline Segment segment_of(const Packet& packet, const Payload& payload) {
  const Bytes header = transport_bytes(packet);
  Segment segment{.side = side_of(packet, header.data),
                  .length = static_cast<uint32_t>(std::max<int64_t>(payload.length, 0))};
  if (!(packet.layers.flags & kHasTcp) || !header.has(0, 14)) return segment;
  segment.flags = header[13];
  segment.seq = load_be32(header.data + 4);
  segment.ack = load_be32(header.data + 8);
  return segment;
}

// The packet must have ports, and `bytes` are of its payload.
inline PayloadSample sample_of(const Packet& packet, Bytes bytes, size_t length) {
  const uint8_t* ports = packet.data + packet.layers.transport;
  return {.bytes = bytes,
          .length = length,
          .is_tcp = (packet.layers.flags & kHasTcp) != 0,
          .sport = load_be16(ports),
          .dport = load_be16(ports + 2),
          .packet = &packet};
}

}  // namespace tq
