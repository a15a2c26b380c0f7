#include "capture/live/interfaces.h"

#include <arpa/inet.h>
#include <pcap/pcap.h>

#include <memory>

#include "base/error.h"

namespace tq {
namespace {

std::string describe_interface(const pcap_if_t& device) {
  std::string text = device.description ? device.description : device.flags & PCAP_IF_LOOPBACK ? "Loopback" : "";
  for (const pcap_addr_t* each = device.addresses; each; each = each->next) {
    if (!each->addr) continue;
    const void* address = &reinterpret_cast<const sockaddr_in*>(each->addr)->sin_addr;
    if (each->addr->sa_family == AF_INET6) address = &reinterpret_cast<const sockaddr_in6*>(each->addr)->sin6_addr;
    char printed[INET6_ADDRSTRLEN];
    if (!inet_ntop(each->addr->sa_family, address, printed, sizeof printed)) continue;
    text += text.empty() ? "" : " ";
    text += printed;
  }
  return text;
}

}  // namespace

std::vector<InterfaceInfo> find_interfaces() {
  char error[PCAP_ERRBUF_SIZE];
  pcap_if_t* first = nullptr;
  if (pcap_findalldevs(&first, error) != 0) throw RunError(std::string("cannot list the interfaces: ") + error);
  const std::unique_ptr<pcap_if_t, void (*)(pcap_if_t*)> owner(first, pcap_freealldevs);
  std::vector<InterfaceInfo> interfaces;
  for (const pcap_if_t* device = first; device; device = device->next) {
    const char* state = device->flags & PCAP_IF_RUNNING ? "up" : device->flags & PCAP_IF_UP ? "no carrier" : "down";
    interfaces.push_back({device->name, state, describe_interface(*device)});
  }
  return interfaces;
}

}  // namespace tq
