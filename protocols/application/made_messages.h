// The tags of messages that are not bytes of their packets' stream as they were sent, so that nothing but the tag says
// what they are. They are even, and those of declared types are odd.
#pragma once

#include "types/annex.h"

namespace tq {

enum MadeMessage : uint8_t {
  kInnerDns = 2,       // inside TLS or HTTP, framed as over TCP
  kUnclaimedData = 4,  // decrypted, and of no protocol that has a parser
  kHttp2Head = 6,      // written as in HTTP/1
  kHttp2Frame = 8,     // as http2.tq reads it
  kWebSocketMessage = 10,
};

inline bool is_made_message(uint32_t tag) { return tag != 0 && tag % 2 == 0; }
// Whether its bytes are in a form of tq's own.
inline bool is_rewritten_message(uint32_t tag) { return tag >= kHttp2Head && tag % 2 == 0; }

// Empty unless the record is a message with this tag.
inline Bytes made_message(const Packet& packet, MadeMessage tag) {
  return annex_trailer_of(packet).tag == tag ? annexed_messages(packet) : Bytes{};
}

}  // namespace tq
