// An interface read through rings that the kernel fills (TPACKET_V3). Packets are used where they lie, a block at a
// time.
#pragma once

#include "capture/live/tap.h"

namespace tq {

// The rings that take the place of `model`, with its link type and filter, and share the interface by flow. There are
// none if the link type, the filter or the kernel rules them out.
std::vector<std::unique_ptr<Feed>> open_rings(const Tap& model, const LiveOptions& options, size_t threads,
                                              Report& report);

}  // namespace tq
