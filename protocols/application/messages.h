// Messages in a TCP stream: how their ends are found in one segment, and where their protocols read them.
#pragma once

#include <span>

#include "base/report.h"
#include "protocols/application/made_messages.h"
#include "protocols/decode/layers.h"

namespace tq {

// What starts some bytes of a stream.
struct MessageExtent {
  enum class Verdict : uint8_t { Foreign, Incomplete, Whole };
  Verdict verdict = Verdict::Foreign;
  size_t size = 0;              // of a whole message; for an incomplete one, the least that it can be
  uint64_t body = 0;            // bytes that follow it and that nothing decodes
  uint8_t mode = 0;             // for the next call; what is measured in a mode other than 0 is framing, not a message
  size_t open_lines_until = 0;  // no longer read; a released measure may set it

  static MessageExtent of(size_t size, Bytes available) {
    return {size <= available.size ? Verdict::Whole : Verdict::Incomplete, size};
  }
};

// `bytes` is not empty. `segment` is a packet of the connection.
using MeasureMessage = MessageExtent (*)(Bytes bytes, uint8_t mode, const Packet& segment);

// The short way to register an ApplicationProtocol, for one whose messages can be measured with no other state.
// Measures are asked in order of rank, so one that guesses should have a high one.
bool register_stream_protocol(MeasureMessage measure, int rank);

// The size of the PROXY protocol header that starts a stream; 0 if there is none, and more than `bytes` if it may be
// one that is not all there.
size_t proxy_header_size(Bytes bytes);

// A TCP segment's payload or, after `reassemble` or `messages`, the messages that it completes, if they start with one
// of a protocol; else empty. Counts the packet in the report if its last message goes on beyond it.
Bytes messages_of(const Packet& packet, MeasureMessage measure, Report& report);
// The same bytes, whatever they start with.
inline Bytes stream_bytes(const Packet& packet) {
  if (!packet.reassembled) return packet.layers.flags & kHasTcp ? payload_of(packet).captured : Bytes{};
  const uint32_t tag = annex_trailer_of(packet).tag;
  return is_made_message(tag) && tag != kInnerDns ? Bytes{} : annexed_messages(packet);
}

// A UDP packet's payload or, after `messages`, the part of it that the record stands for; else empty.
inline Bytes datagram_bytes(const Packet& packet) {
  const Bytes payload = packet.layers.flags & kHasUdp ? payload_of(packet).captured : Bytes{};
  const AnnexTrailer trailer = annex_trailer_of(packet);
  return trailer.part_size ? payload.from(trailer.part_offset).first(trailer.part_size) : payload;
}

}  // namespace tq
