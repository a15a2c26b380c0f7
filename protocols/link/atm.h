// ATM cells, as the fields and the reassembly of AAL5 both read them.
#pragma once

#include "types/packet.h"

namespace tq {

constexpr size_t kAtmHeaderSize = 4;
constexpr size_t kAtmPayloadSize = 48;
constexpr size_t kAtmTraceCellAt = 12;

// From the header of the one cell that the packet is; empty if it is none.
inline Bytes atm_cell_of(const Packet& packet) {
  const uint32_t link_type = packet.origin->link_type;
  return link_type == kLinkAtmTrace  ? packet.bytes().from(kAtmTraceCellAt)
         : link_type == kLinkAtmCell ? packet.bytes()
                                     : Bytes{};
}

}  // namespace tq
