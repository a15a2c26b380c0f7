#include "capture/live/listener.h"

#include <arpa/inet.h>
#include <linux/sock_diag.h>
#include <netinet/ip.h>
#include <sys/socket.h>

#include "base/checksum.h"
#include "base/descriptor.h"
#include "base/socket_address.h"
#include "capture/packet_filter.h"

namespace tq {
namespace {

SocketAddress listening_address_of(const std::string& url) {
  return parse_socket_address(
      url.substr(kListenScheme.size()), "--listen " + url,
      "write udp://127.0.0.1:2055 or udp://[::1]:2055; the address 0.0.0.0 takes datagrams from every network");
}

class Listener final : public Feed {
 public:
  Listener(const std::string& url, uint32_t id, const LiveOptions& options, const std::string& filter, Report& report)
      : Feed({.link_type = kLinkRawIp, .interface_id = id, .nanoseconds = true, .interface_name = url, .file = url}),
        report_(report),
        address_(listening_address_of(url)),
        socket_(socket(address_.any.sa_family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)) {
    origin_.snap_length = options.snap_length.value_or(0) ? options.snap_length.value_or(0) : buffer_.size();
    if (!filter.empty()) filter_.emplace(filter, std::vector{origin_}, report);
    if (!socket_) throw file_error(url, "listen");
    const auto set = [this](int level, int option, int value) {
      setsockopt(socket_.get(), level, option, &value, sizeof value);
    };
    // The kernel doubles this, for its own records, after limiting it to net.core.rmem_max.
    set(SOL_SOCKET, SO_RCVBUF, static_cast<int>(options.ring_size / 2));
    set(SOL_SOCKET, SO_TIMESTAMPNS, 1);
    set(SOL_SOCKET, SO_RXQ_OVFL, 1);
    const bool is_v6 = address_.any.sa_family == AF_INET6;
    is_v6 ? set(IPPROTO_IPV6, IPV6_RECVPKTINFO, 1) : set(IPPROTO_IP, IP_PKTINFO, 1);
    if (is_v6) set(IPPROTO_IPV6, IPV6_V6ONLY, 1);
    if (bind(socket_.get(), &address_.any, address_.size()) != 0) throw file_error(url, "listen");
  }

  int descriptor() const override { return socket_.get(); }

  // Each datagram tells of the drops before it, and this call of those since the last one.
  uint64_t count_drops() override {
    uint32_t memory[SK_MEMINFO_VARS] = {};
    socklen_t size = sizeof memory;
    if (getsockopt(socket_.get(), SOL_SOCKET, SO_MEMINFO, memory, &size) == 0) drops_ = memory[SK_MEMINFO_DROPS];
    const uint32_t fresh = drops_ - std::exchange(counted_drops_, drops_);
    report_.kernel_drops += fresh;
    return fresh;
  }

 private:
  static constexpr size_t kHeadersRoom = 40 + 8;
  static constexpr size_t kLargestDatagram = 65535 - 8;

  bool receive() override {
    while (receive_any()) {
      if (filter_ && filter_->keep_matching({&packet_, 1}) == 0) continue;
      packet_.caplen = std::min(packet_.caplen, origin_.snap_length);
      return true;
    }
    return false;
  }

  bool receive_any() {
    SocketAddress from{};
    SocketAddress to = address_;
    iovec data{buffer_.data() + kHeadersRoom, kLargestDatagram};
    alignas(cmsghdr) char notes[256];
    msghdr message{&from, sizeof from, &data, 1, notes, sizeof notes, 0};
    const ssize_t size = recvmsg(socket_.get(), &message, 0);
    if (size < 0 && errno != EAGAIN && errno != EINTR) throw file_error(origin_.file, "receive");
    if (size < 0) return false;
    timespec time{};
    for (cmsghdr* note = CMSG_FIRSTHDR(&message); note; note = CMSG_NXTHDR(&message, note)) {
      const auto is = [note](int level, int type) { return note->cmsg_level == level && note->cmsg_type == type; };
      if (is(SOL_SOCKET, SCM_TIMESTAMPNS)) time = load<timespec>(CMSG_DATA(note));
      if (is(SOL_SOCKET, SO_RXQ_OVFL)) drops_ = load<uint32_t>(CMSG_DATA(note));
      if (is(IPPROTO_IP, IP_PKTINFO)) to.v4.sin_addr = load<in_pktinfo>(CMSG_DATA(note)).ipi_addr;
      if (is(IPPROTO_IPV6, IPV6_PKTINFO)) to.v6.sin6_addr = load<in6_pktinfo>(CMSG_DATA(note)).ipi6_addr;
    }
    if (time.tv_sec == 0) clock_gettime(CLOCK_REALTIME, &time);
    const Bytes bytes = add_headers(from, to, size);
    packet_.set(bytes.data, bytes.size, bytes.size, time.tv_sec * kSecond + time.tv_nsec, &origin_, 0);
    return true;
  }

  Bytes add_headers(const SocketAddress& from, const SocketAddress& to, size_t data_size) {
    const bool is_v6 = address_.any.sa_family == AF_INET6;
    const size_t ip_size = is_v6 ? 40 : 20;
    const size_t udp_size = 8 + data_size;
    uint8_t* udp = buffer_.data() + kHeadersRoom - 8;
    uint8_t* ip = udp - ip_size;
    std::fill_n(ip, ip_size + 8, 0);
    const auto put = [](uint8_t* at, size_t value) { store(at, htons(value)); };
    if (is_v6) {
      ip[0] = 0x60;
      put(ip + 4, udp_size);
      put(ip + 6, IPPROTO_UDP << 8 | IPDEFTTL);
      store(ip + 8, from.v6.sin6_addr);
      store(ip + 24, to.v6.sin6_addr);
    } else {
      ip[0] = 0x45;
      put(ip + 2, ip_size + udp_size);
      put(ip + 8, IPDEFTTL << 8 | IPPROTO_UDP);
      store(ip + 12, from.v4.sin_addr);
      store(ip + 16, to.v4.sin_addr);
      put(ip + 10, internet_checksum({ip, ip_size}));
    }
    store(udp, from.v4.sin_port);
    store(udp + 2, to.v4.sin_port);
    put(udp + 4, udp_size);
    // Only IPv6 needs a checksum of UDP. The addresses lie just before the header.
    if (is_v6) {
      const uint16_t sum = internet_checksum({ip + 8, 32 + udp_size}, IPPROTO_UDP + udp_size);
      put(udp + 6, sum ? sum : 0xffff);
    }
    return {ip, ip_size + udp_size};
  }

  Report& report_;
  SocketAddress address_;
  Descriptor socket_;
  std::optional<PacketFilter> filter_;
  std::vector<uint8_t> buffer_ = std::vector<uint8_t>(kHeadersRoom + kLargestDatagram + kPacketSlack);
  uint32_t drops_ = 0;  // the kernel's counter, which wraps
  uint32_t counted_drops_ = 0;
};

}  // namespace

std::unique_ptr<Feed> open_listener(const std::string& url, uint32_t id, const LiveOptions& options,
                                    const std::string& filter, Report& report) {
  return std::make_unique<Listener>(url, id, options, filter, report);
}

}  // namespace tq
