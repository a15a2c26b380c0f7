// RTP (RFC 3550). It has no port of its own, so the declaration guesses; `decode rtp when ...` adds to the guess.
#include "protocols/application/quic/packet.h"
#include "protocols/declare.h"

namespace tq {
namespace {

// Version 2, and not the RTCP that may share the port (RFC 5761).
std::optional<Bytes> rtp_header(const Packet& packet) {
  const Bytes payload = packet.layers.flags & kHasUdp ? payload_of(packet).captured : Bytes{};
  const bool is_rtp = payload.has(0, 2) && payload[0] >> 6 == 2 && (payload[1] < 192 || payload[1] > 223);
  return unless_empty(is_rtp ? payload : Bytes{});
}

// Even ports from 1024, as RFC 3551 advises, less IPsec's; and a payload type that is assigned or dynamic.
bool looks_like_rtp(const Packet& packet) {
  const Bytes header = rtp_header(packet).value_or(Bytes{});
  if (!header.has(0, 12)) return false;
  // BACnet has its length where RTP has its number.
  const bool is_bacnet =
      header[0] == 0x81 && header[1] <= 0x0c && load_be16(header.data + 2) == payload_of(packet).length;
  if (is_bacnet || (is_known_quic_version(load_be32(header.data + 1)) && QuicPacket::read(header))) return false;
  const auto is_likely = [](uint16_t port) { return port >= 1024 && port % 2 == 0 && port != 4500; };
  const uint8_t* ports = transport_bytes(packet).data;
  const uint8_t type = header[1] & 127;
  return is_likely(load_be16(ports)) && is_likely(load_be16(ports + 2)) && (type <= 34 || type >= 96);
}

const bool kRtpDefined[] = {
    define("_rtp_header", "", {kPacket}, kBytes, [](const Packet& p) { return rtp_header(p); }, {.cost = 5}),
    define("_looks_like_rtp", "", {kPacket}, kBool, [](const Packet& p) { return looks_like_rtp(p); }, {.cost = 6}),
    register_protocol({"rtp", R"(
type rtp at _rtp_header(_packet) when _looks_like_rtp(_packet) {   # Real-time Transport Protocol, guessed on even ports
  version: bits(2)                     # Version
  padding: bits(1) as bool             # The payload is padded
  ext: bits(1) as bool                 # A header extension follows
  cc: bits(4)                          # Number of contributing sources
  marker: bits(1) as bool              # Marker
  p_type: bits(7)                      # Payload type
  seq: u16                             # Sequence number
  timestamp: u32                       # Timestamp, in the units of the payload's clock
  ssrc: u32                            # Synchronization source
  _rest = slice(this, 12 + cc * 4)
  payload = if(ext, slice(_rest, 4 + _number_at(_rest, 2, 2) * 4), _rest)   # Captured payload, with any padding
  _payload = payload
})"}),
};

}  // namespace
}  // namespace tq
