// Programs of classic BPF, by which the kernel decides which packets a socket gets, and how much of each.
#pragma once

#include <linux/filter.h>

#include <cstdint>
#include <string>
#include <vector>

namespace tq {

class SocketFilter {
 public:
  // It passes the first `snap_length` bytes of every packet, and no packet if that is 0.
  explicit SocketFilter(uint32_t snap_length) : steps_{BPF_STMT(BPF_RET | BPF_K, snap_length)} {}

  // Each of these lets pass only what passes a further test.
  // The test is that of another socket. Returns false if that has none.
  bool require_as(int socket);
  // The test is in libpcap's syntax, for Ethernet. Returns false if libpcap refuses it.
  bool require(const std::string& expression);
  // A packet on the loopback interface is seen twice: as it is sent, and as it arrives.
  void require_no_echo_of(unsigned loopback_index);

  // Returns false if the kernel refuses the program, as it does one that is too long.
  bool attach_to(int socket) const;

 private:
  void put_first(std::vector<sock_filter> test);

  std::vector<sock_filter> steps_;
};

}  // namespace tq
