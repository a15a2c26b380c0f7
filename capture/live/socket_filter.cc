#include "capture/live/socket_filter.h"

#include <linux/if_packet.h>
#include <pcap/pcap.h>
#include <sys/socket.h>

#include <memory>
#include <span>

namespace tq {

// Where the test would accept a packet, it jumps to the steps that there were before.
void SocketFilter::put_first(std::vector<sock_filter> test) {
  for (size_t i = 0; i < test.size(); ++i) {
    if (test[i].code == (BPF_RET | BPF_K) && test[i].k != 0)
      test[i] = BPF_STMT(BPF_JMP | BPF_JA, static_cast<uint32_t>(test.size() - i - 1));
  }
  steps_.insert(steps_.begin(), test.begin(), test.end());
}

bool SocketFilter::require_as(int socket) {
  std::vector<sock_filter> test(BPF_MAXINSNS);
  socklen_t count = test.size();  // of steps, not of bytes
  if (getsockopt(socket, SOL_SOCKET, SO_GET_FILTER, test.data(), &count) != 0 || count == 0) return false;
  test.resize(count);
  put_first(std::move(test));
  return true;
}

bool SocketFilter::require(const std::string& expression) {
  const std::unique_ptr<pcap_t, void (*)(pcap_t*)> handle(pcap_open_dead(DLT_EN10MB, UINT16_MAX), pcap_close);
  bpf_program program{};
  if (!handle || pcap_compile(handle.get(), &program, expression.c_str(), 1, 0) != 0) return false;
  std::vector<sock_filter> test;
  for (const bpf_insn& step : std::span(program.bf_insns, program.bf_len))
    test.push_back({step.code, step.jt, step.jf, step.k});
  pcap_freecode(&program);
  put_first(std::move(test));
  return true;
}

void SocketFilter::require_no_echo_of(unsigned loopback_index) {
  put_first({BPF_STMT(BPF_LD | BPF_W | BPF_ABS, static_cast<uint32_t>(SKF_AD_OFF + SKF_AD_PKTTYPE)),
             BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, PACKET_OUTGOING, 0, 3),
             BPF_STMT(BPF_LD | BPF_W | BPF_ABS, static_cast<uint32_t>(SKF_AD_OFF + SKF_AD_IFINDEX)),
             BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, loopback_index, 0, 1), BPF_STMT(BPF_RET | BPF_K, 0),
             BPF_STMT(BPF_RET | BPF_K, 1)});
}

bool SocketFilter::attach_to(int socket) const {
  if (steps_.size() > BPF_MAXINSNS) return false;
  const sock_fprog program{static_cast<uint16_t>(steps_.size()), const_cast<sock_filter*>(steps_.data())};
  return setsockopt(socket, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof program) == 0;
}

}  // namespace tq
