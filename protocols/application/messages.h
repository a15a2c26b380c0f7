// Messages in a TCP stream: how `reassemble` finds their ends, and where their protocols read them.
#pragma once

#include <span>

#include "base/report.h"
#include "protocols/decode/layers.h"

namespace tq {

// What starts some bytes of a stream.
struct MessageExtent {
  enum class Verdict : uint8_t { Foreign, Incomplete, Whole };
  Verdict verdict = Verdict::Foreign;
  size_t size = 0;    // of a whole message; for an incomplete one, the least that it can be
  uint64_t body = 0;  // bytes that follow it and that nothing decodes
  uint8_t mode = 0;   // for the next call; what is measured in a mode other than 0 is framing, not a message
  // For an incomplete one: if not 0, it stays so until an empty line comes, or until it is this long.
  size_t open_lines_until = 0;

  static MessageExtent of(size_t size, Bytes available) {
    return {size <= available.size ? Verdict::Whole : Verdict::Incomplete, size};
  }
};

// `bytes` is not empty. `segment` is a packet of the connection.
using MeasureMessage = MessageExtent (*)(Bytes bytes, uint8_t mode, const Packet& segment);

// Measures are asked in order of rank, so one that guesses should have a high one.
bool register_stream_protocol(MeasureMessage measure, int rank);
std::span<const MeasureMessage> stream_protocols();

// A TCP segment's payload or, after `reassemble`, the messages that it completes, if they start with one of a
// protocol; else empty. Counts the packet in the report if its last message goes on beyond it.
Bytes messages_of(const Packet& packet, MeasureMessage measure, Report& report);
// The same bytes, whatever they start with.
inline Bytes stream_bytes(const Packet& packet) {
  return packet.reassembled ? packet.annex() : packet.layers.flags & kHasTcp ? payload_of(packet).captured : Bytes{};
}

}  // namespace tq
