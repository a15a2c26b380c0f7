// Sends the frames of a pcap out of an interface, round and round, and prints how many it sent and how long that took.
//
//   send INTERFACE FILE PACKETS [PACKETS_A_SECOND]      (a little-endian pcap of Ethernet; with no rate, flat out)
//
// It hands the kernel a batch of frames in each call, past the queueing discipline. On a veth pair the receiving side's
// work in the kernel is done within that call.
#include <linux/if_packet.h>
#include <net/if.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <thread>
#include <vector>

namespace {

constexpr size_t kBatch = 64;

[[noreturn]] void fail(const char* what) {
  std::perror(what);
  std::exit(1);
}

std::vector<char> read_file(const char* path) {
  std::ifstream file(path, std::ios::binary | std::ios::ate);
  if (!file) fail(path);
  std::vector<char> bytes(file.tellg());
  file.seekg(0).read(bytes.data(), std::ssize(bytes));
  return bytes;
}

std::vector<iovec> frames_of(std::vector<char>& pcap) {
  std::vector<iovec> frames;
  uint32_t size = 0;
  for (size_t at = 24; at + 16 <= pcap.size(); at += 16 + size) {
    std::memcpy(&size, &pcap[at + 8], sizeof size);
    if (size >= 14 && at + 16 + size <= pcap.size()) frames.push_back({&pcap[at + 16], size});
  }
  return frames;
}

// With no protocol, the socket receives nothing.
int open_sender(const char* interface) {
  const int sender = socket(AF_PACKET, SOCK_RAW, 0);
  const sockaddr_ll address{.sll_family = AF_PACKET, .sll_ifindex = static_cast<int>(if_nametoindex(interface))};
  const int on = 1;
  if (sender < 0 || address.sll_ifindex == 0 ||
      setsockopt(sender, SOL_PACKET, PACKET_QDISC_BYPASS, &on, sizeof on) != 0 ||
      bind(sender, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
    fail(interface);
  return sender;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4 && argc != 5) return std::fputs("usage: send INTERFACE FILE PACKETS [PACKETS_A_SECOND]\n", stderr), 2;
  std::vector<char> pcap = read_file(argv[2]);
  std::vector<iovec> frames = frames_of(pcap);
  if (frames.empty()) return std::fprintf(stderr, "%s: no frames\n", argv[2]), 1;
  const int sender = open_sender(argv[1]);
  const uint64_t packets = std::strtoull(argv[3], nullptr, 10);
  const double rate = argc == 5 ? std::strtod(argv[4], nullptr) : 0;

  using Seconds = std::chrono::duration<double>;
  const auto start = std::chrono::steady_clock::now();
  mmsghdr batch[kBatch] = {};
  for (uint64_t sent = 0; sent < packets;) {
    if (rate > 0) std::this_thread::sleep_until(start + Seconds(static_cast<double>(sent) / rate));
    const size_t count = std::min<uint64_t>(kBatch, packets - sent);
    for (size_t i = 0; i < count; ++i)
      batch[i].msg_hdr = {.msg_iov = &frames[(sent + i) % frames.size()], .msg_iovlen = 1};
    const int taken = sendmmsg(sender, batch, count, 0);
    if (taken < 0 && errno != ENOBUFS) fail("send");
    sent += std::max(taken, 0);
  }
  std::printf("%lu %f\n", packets, Seconds(std::chrono::steady_clock::now() - start).count());
}
