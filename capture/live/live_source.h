// Live interfaces as a source.
#pragma once

#include "capture/packet_source.h"

namespace tq {

constexpr std::string_view kListenScheme = "udp://";
// Four blocks. With fewer, Linux drops the packets that arrive while it hands one over, however quiet the link is.
constexpr size_t kSmallestRing = 1 << 20;

// What the source tells other threads while it runs.
struct LiveStatus {
  std::atomic<int64_t> reached = 0;       // the time up to which packets have been taken from the kernel
  std::atomic<bool> is_narrowed = false;  // LiveOptions::needed is in use
};

struct LiveOptions {
  std::vector<std::string> names;       // of interfaces, or udp://ADDRESS:PORT for a socket
  std::optional<uint32_t> snap_length;  // nothing, or 0, for whole packets
  size_t ring_size = 0;                 // for each interface; only a socket gets less than kSmallestRing
  bool promiscuous = true;
  std::string user;    // if not empty, to become once the interfaces are open
  size_t fanout = 0;   // how many rings share each interface; 0 to choose
  bool waits = false;  // for interfaces that are missing or down
  // If not empty, a filter for Ethernet that passes at least the packets that the queries need. It may go unused.
  std::string needed;
  LiveStatus& status;
};

// Stopping the source still delivers every packet that had arrived by then. Throws RunError, or UsageError for a wrong
// filter or user.
std::unique_ptr<PacketSource> open_interfaces(const LiveOptions& options, const Limits& limits,
                                              const SourceContext& context);

// Gives up the process's privileges for good. Throws as above.
void become_user(const std::string& name);

}  // namespace tq
