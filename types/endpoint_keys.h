// The keys by which an index knows addresses, ports and connections, and a run's search for them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "types/cells.h"

namespace tq {

// What is known of the two ends of a packet. In each array the source comes first.
struct Endpoints {
  std::optional<Addr> addresses[2];
  std::optional<uint16_t> ports[2];

  bool operator==(const Endpoints&) const = default;
  Endpoints mirrored() const { return {{addresses[1], addresses[0]}, {ports[1], ports[0]}}; }
};

// Appends a key for each address and port, and one for the connection if all four are known. The keys are the same in
// both directions. They are stored in indexes, so they may never change: docs/stored-formats.md defines them.
void append_endpoint_keys(const Endpoints& ends, std::vector<uint64_t>& keys);
// The key of every fragment that `decap` would open and count as incomplete.
uint64_t cut_tunnel_key();

// An index holds the keys of the packets inside so many tunnels, one within another.
constexpr int kDeepestIndexedTunnel = 4;

// Which packets can matter to a run's results.
struct EndpointSearch {
  // A packet matters only if it has all the keys of one of these, itself or in its tunnels.
  std::vector<std::vector<uint64_t>> choices;
  // Whether a result can show a packet's number, which counts the packets of every file that overlaps its own.
  bool needs_numbers = false;
  // If a packet can be late: how far behind the clock it must be. A late packet is reported, whoever sent it.
  std::optional<int64_t> lateness;
  std::string subjects;  // the addresses and ports, for people
};

}  // namespace tq
