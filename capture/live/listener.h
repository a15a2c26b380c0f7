// A UDP socket as a source of packets. Each datagram gets the IP and UDP headers that say where it came from.
#pragma once

#include "capture/live/feed.h"
#include "capture/live/live_source.h"

namespace tq {

// `url` is udp://ADDRESS:PORT. Throws UsageError if it is not, and RunError if the socket cannot be bound.
std::unique_ptr<Feed> open_listener(const std::string& url, uint32_t id, const LiveOptions& options,
                                    const std::string& filter, Report& report);

}  // namespace tq
