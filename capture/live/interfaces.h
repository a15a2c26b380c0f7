// The network interfaces of this host.
#pragma once

#include <string>
#include <vector>

namespace tq {

struct InterfaceInfo {
  std::string name;
  std::string state;        // "up", "down" or "no carrier"
  std::string description;  // with its addresses
};

// Throws RunError.
std::vector<InterfaceInfo> find_interfaces();

}  // namespace tq
