// What the first packet of a connection or a file gives it: its name, which ties its rows together, and its headers.
#pragma once

#include <string>

#include "base/hash.h"
#include "protocols/decode/layers.h"

namespace tq {

// It depends only on the time, addresses and ports of a first packet, so it is the same in every run and in every part
// of a capture.
inline uint64_t id_of_start(const Packet& first) {
  const bool is_v4 = first.layers.flags & kHasIpv4;
  const Bytes addresses = first.bytes().from(first.layers.network + (is_v4 ? 12 : 8)).first(is_v4 ? 8 : 32);
  return hash_bytes(transport_bytes(first).first(first.layers.flags & kHasTcp ? 8 : 4),
                    hash_bytes(addresses, hash_word(first.ts, first.layers.proto)));
}

// What is worth keeping of a first packet.
inline Packet without_payload(Packet packet) {
  const Payload payload = payload_of(packet);
  if (!payload.captured.empty()) {
    packet.caplen = static_cast<uint32_t>(payload.captured.data - packet.data);
    packet.layers.trailer = 0;
  }
  packet.annex_size = 0;
  return packet;
}

// A letter for its kind, and 11 letters and digits.
inline std::string uid_text(char kind, uint64_t id) {
  constexpr std::string_view kDigits = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
  std::string text(1, kind);
  for (int i = 0; i < 11; ++i, id /= kDigits.size()) text += kDigits[id % kDigits.size()];
  return text;
}

}  // namespace tq
