#include "capture/live/link.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <utility>

namespace tq {

// A socket of any family takes the requests about interfaces.
Link::Link(std::string name, Report& report)
    : name_(std::move(name)),
      report_(report),
      socket_(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)),
      index_(if_nametoindex(name_.c_str())) {}

// It goes by the number, which stays when the interface is renamed.
int Link::flags() const {
  ifreq request{};
  request.ifr_ifindex = static_cast<int>(index_);
  if (ioctl(socket_.get(), SIOCGIFNAME, &request) != 0 || ioctl(socket_.get(), SIOCGIFFLAGS, &request) != 0) return -1;
  return static_cast<uint16_t>(request.ifr_flags);
}

bool Link::is_enabled() const { return name_ == "any" || (std::max(flags(), 0) & IFF_UP); }

bool Link::is_loopback() const { return std::max(flags(), 0) & IFF_LOOPBACK; }

size_t Link::receive_queues() const {
  ethtool_channels channels{.cmd = ETHTOOL_GCHANNELS};
  ifreq request{};
  name_.copy(request.ifr_name, IFNAMSIZ - 1);
  request.ifr_data = reinterpret_cast<char*>(&channels);
  if (ioctl(socket_.get(), SIOCETHTOOL, &request) != 0) return 1;
  return std::max(channels.rx_count + channels.combined_count, 1U);
}

void Link::check() {
  if (index_ == 0 || is_gone_) return;
  const int now = flags();
  if (now < 0) {
    if (errno == ENODEV) report_gone("the interface was removed");
    return;
  }
  const bool is_up = now & IFF_RUNNING;
  if (std::exchange(is_up_, is_up) == is_up) return;
  report_.warn(name_ + (is_up ? ": the interface is up again" : ": the interface is down; waiting for it"));
}

void Link::report_gone(const std::string& reason) {
  if (std::exchange(is_gone_, true)) return;
  report_.input_incomplete = true;
  const bool is_removed = index_ != 0 && if_nametoindex(name_.c_str()) != index_;
  report_.warn(fmt::format("{}: {}; the capture ends here", name_, is_removed ? "the interface was removed" : reason));
}

// These are the counters that libpcap adds up too.
uint64_t Link::device_drops() const {
  if (index_ == 0) return 0;
  uint64_t drops = 0;
  for (const char* counter : {"rx_missed_errors", "rx_fifo_errors"}) {
    const std::string path = fmt::format("/sys/class/net/{}/statistics/{}", name_, counter);
    const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    char text[32] = {};
    if (file && read(file.get(), text, sizeof text - 1) > 0) drops += std::strtoull(text, nullptr, 10);
  }
  return drops;
}

uint64_t Link::count_drops() {
  const uint64_t before = std::exchange(drops_, device_drops());
  // The counter falls when the driver is reset, or the interface is removed.
  const uint64_t fresh = drops_ > before ? drops_ - before : 0;
  report_.interface_drops += fresh;
  return fresh;
}

}  // namespace tq
