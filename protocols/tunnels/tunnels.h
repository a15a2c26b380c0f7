// The packets inside tunnels.
#pragma once

#include <optional>

#include "types/packet.h"

namespace tq {

struct InnerFrame {
  uint32_t link_type;
  size_t offset;  // from the outer transport header; it may be beyond what was captured
};

// Nothing unless the packet's outermost IP header carries a tunnel that holds a packet.
std::optional<InnerFrame> find_inner_frame(const Packet& packet);

}  // namespace tq
