// A packet that can be shared.
#pragma once

#include "protocols/editing/pseudonyms.h"

namespace tq {

// The packet's headers, as far as each is known to hold nothing private but addresses, with pseudonyms for those. The
// rest is cut off. A checksum is computed as if what was cut off were zeros, so that it tells nothing of it.
Bytes anonymized(const Packet& packet, const Pseudonyms& pseudonyms, Arena& arena);

}  // namespace tq
