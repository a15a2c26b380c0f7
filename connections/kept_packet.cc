#include "connections/kept_packet.h"

#include "protocols/decode/layers.h"
#include "types/annex.h"

namespace tq {

Packet copy_packet(const Packet& packet, Arena& arena) {
  const size_t size = size_t{packet.caplen} + packet.annex_size;
  auto* bytes = arena.array<uint8_t>(size + kPacketSlack);
  std::fill_n(std::copy_n(packet.data, size, bytes), kPacketSlack, 0);
  Packet copy = packet;
  copy.data = bytes;
  return copy;
}

Packet with_messages(const Packet& packet, Bytes messages, Bytes part, Arena& arena, uint32_t tag, bool is_decrypted) {
  constexpr size_t kRoom = Packet::kLargestAnnex - sizeof(AnnexTrailer);
  messages = messages.first(kRoom);
  const Bytes options = pcapng_options_of(packet).first(kRoom - messages.size);
  Packet result = packet;
  result.reassembled = true;
  result.annex_size = 0;
  if (messages.empty() && options.empty() && part.empty() && tag == 0) return result;
  const AnnexTrailer trailer{static_cast<uint32_t>(options.size), is_decrypted,
                             static_cast<uint16_t>(part.empty() ? 0 : part.data - payload_of(packet).captured.data),
                             static_cast<uint16_t>(part.size), tag};
  result.annex_size = messages.size + options.size + sizeof trailer;
  auto* next = arena.array<uint8_t>(size_t{packet.caplen} + result.annex_size + kPacketSlack);
  result.data = next;
  for (const Bytes piece : {packet.bytes(), messages, options}) next = std::copy_n(piece.data, piece.size, next);
  store(next, trailer);
  std::fill_n(next + sizeof trailer, kPacketSlack, 0);
  return result;
}

}  // namespace tq
