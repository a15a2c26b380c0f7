// The addresses and ports of a decoded packet, as the fields `src`, `dst`, `sport` and `dport` give them.
#pragma once

#include "protocols/declare.h"

namespace tq {

// Where an address is in the IP header, and how its two words are made.
struct AddressShape {
  uint64_t end;
  uint64_t high_mask;
  uint64_t low_mask;
  uint64_t tag;
};
// By side, then by the version's flag.
constexpr AddressShape kAddressShapes[2][4] = {
    {{16}, {16, 0, ~0U, Addr::kV4Tag}, {24, ~0ULL, ~0ULL}},
    {{16}, {20, 0, ~0U, Addr::kV4Tag}, {40, ~0ULL, ~0ULL}},
};

// `side` is 0 for the source and 1 for the destination.
inline Speculated<Addr> address_of(const Packet& packet, uint64_t side) {
  size_t version = packet.layers.flags & kHasIp;
  const size_t end = packet.layers.network + kAddressShapes[side][version].end;
  version &= -size_t{end <= packet.caplen};
  const AddressShape& shape = kAddressShapes[side][version];
  const uint8_t* bytes = packet.data + end - 16;
  return {{load_be64(bytes) & shape.high_mask, (load_be64(bytes + 8) & shape.low_mask) | shape.tag}, version != 0};
}

inline Speculated<int64_t> port_of(const Packet& packet, uint64_t side) {
  const size_t end = packet.layers.transport + 2 * side + 2;
  // `transport` may lie beyond the captured bytes, but not if there are ports.
  const bool present = ((packet.layers.flags & kHasPorts) != 0) & (end <= through_ip(packet).size);
  return only_if<int64_t>(present, load_be16(packet.data + ((end - 2) & -size_t{present})));
}

}  // namespace tq
