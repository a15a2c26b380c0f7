// The parts of a packet's annex.
//
// From a pcapng file, it holds the block's padding and options. Once the packet is `reassembled`, it is empty or holds
// the messages, then those options, then an AnnexTrailer.
#pragma once

#include "types/packet.h"

namespace tq {

struct AnnexTrailer {
  uint32_t options_size : 31 = 0;
  uint32_t is_decrypted : 1 = 0;  // the messages were inside TLS
  // The part of a datagram's payload that the record stands for; all of it if the size is 0.
  uint16_t part_offset = 0;
  uint16_t part_size = 0;
  uint32_t tag = 0;  // the message's, from its parser
};

inline AnnexTrailer annex_trailer_of(const Packet& packet) {
  if (!packet.reassembled || packet.annex_size < sizeof(AnnexTrailer)) return {};
  return load<AnnexTrailer>(packet.annex().from(packet.annex_size - sizeof(AnnexTrailer)).data);
}

// Empty unless the packet is `reassembled`.
inline Bytes annexed_messages(const Packet& packet) {
  if (!packet.reassembled || packet.annex_size < sizeof(AnnexTrailer)) return {};
  return packet.annex().first(packet.annex_size - sizeof(AnnexTrailer) - annex_trailer_of(packet).options_size);
}

inline Bytes pcapng_options_of(const Packet& packet) {
  if (!packet.reassembled) return packet.annex().from(packet.annex_size % 4);
  return packet.annex().from(annexed_messages(packet).size).first(annex_trailer_of(packet).options_size);
}

}  // namespace tq
