// The packets inside tunnels.
#pragma once

#include <optional>

#include "types/packet.h"

namespace tq {

struct InnerFrame {
  uint32_t link_type;
  size_t offset;            // from the outer transport header; it may be beyond what was captured
  bool is_swapped = false;  // its first two bytes are
};

constexpr uint16_t kNshEtherType = 0x894f;
// Of a Network Service Header that starts at `at`; the offset counts from `bytes`.
std::optional<InnerFrame> inside_nsh(Bytes bytes, size_t at);

// Nothing unless the packet's outermost IP header carries a tunnel that holds a packet.
std::optional<InnerFrame> find_inner_frame(const Packet& packet);

}  // namespace tq
