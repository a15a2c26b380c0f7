// The registry of built-in protocols.
//
// A protocol is a declaration in the type language, as a user would write it. Most are .tq files. One that needs what
// the language cannot say (finding the header, reading a DNS name) is declared in a source file, beside the functions
// that it calls. A declaration is parsed only when a query names it.
//
//   type udp at _udp_header(_packet) {   # User Datagram Protocol
//     srcport: u16                       # Source port
//     port = [srcport, dstport]          # Either port
//     _payload = slice(this, 8)
//   }
//
// `at EXPR` gives the bytes at which the header starts, null if there is none. Within the type, `this` is those bytes
// and `_packet` the packet. A type that extends this one starts at `_payload`, or else after the last field. `as bool`
// and `as ENUM` apply to computed fields too. The comment on a line is its help; a name that starts with `_` is hidden.
// The members of the type `_short` are the short fields (`src`, `flow`).
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "types/packet.h"

namespace tq {

struct Protocol {
  std::string_view name;                // of the type, or enum, that `declaration` declares
  std::string_view declaration;         // may also declare enums for its own use
  uint32_t link_type = kLinkRawRecord;  // of the records, if the type has `record`
  bool is_file = false;                 // it is a .tq file below protocols/
  bool yields = false;                  // any other meaning of its name comes first
};

bool register_protocol(Protocol protocol);
// For each protocol that is added to tq, so that it takes no name that a query already used.
inline bool register_yielding_protocol(Protocol protocol) {
  protocol.yields = true;
  return register_protocol(protocol);
}
const Protocol* find_protocol(std::string_view name);
std::vector<const Protocol*> all_protocols();

}  // namespace tq
