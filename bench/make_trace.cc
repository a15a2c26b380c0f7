// Writes a synthetic backbone-like Ethernet trace to stdout: the benchmark workload.
//
//   make_trace PACKETS [SNAPLEN=96] [ACTIVE_FLOWS=50000] [SEED=1] > trace.pcap
//
// Flow sizes are Pareto and hosts Zipf-like. Of the flows, 75% are TCP (with handshake and FIN),
// 22% UDP and 3% ICMP; 15% are IPv6 and 10% carry a VLAN tag. The rate is about 100,000 packets/s.
// The same arguments give the same bytes.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

namespace {

uint64_t rng_state;

uint64_t next_random() {  // splitmix64
  uint64_t z = (rng_state += 0x9e3779b97f4a7c15);
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
  z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
  return z ^ (z >> 31);
}
double uniform() { return ((next_random() >> 11) + 1) * 0x1p-53; }
uint32_t skewed(uint32_t n) { return static_cast<uint32_t>(std::pow(n, uniform())); }

struct Flow {
  uint32_t host[2], seq[2], sent, total;
  uint16_t port[2], vlan;
  uint8_t proto;
  bool v6;
};

Flow new_flow() {
  static const uint16_t tcp_ports[] = {443, 443, 443, 443, 80, 80, 22, 25, 993, 8080};
  static const uint16_t udp_ports[] = {4500, 4500, 5004, 27015, 51820};
  Flow f{};
  const auto kind = next_random() % 100;
  f.proto = kind < 75 ? 6 : kind < 97 ? 17 : 1;
  f.v6 = f.proto != 1 && next_random() % 100 < 15;
  f.vlan = next_random() % 100 < 10 ? 1 + next_random() % 16 : 0;
  f.host[0] = 0x0a000000 | (skewed(200000) * 2654435761u >> 8);
  f.host[1] = 0x64400000 | (skewed(50000) * 2246822519u >> 10);
  f.port[0] = 32768 + next_random() % 28000;
  f.port[1] = f.proto == 6 ? tcp_ports[next_random() % 10] : udp_ports[next_random() % 5];
  if (next_random() % 100 < 5) f.port[1] = 10000 + next_random() % 20000;
  f.seq[0] = next_random();
  f.seq[1] = next_random();
  f.total = std::min(1e6, (f.proto == 6 ? 6 : 2) / std::pow(uniform(), 1 / 1.2));
  return f;
}

uint8_t* put16(uint8_t* p, uint32_t v) {
  p[0] = v >> 8;
  p[1] = v;
  return p + 2;
}
uint8_t* put32(uint8_t* p, uint32_t v) { return put16(put16(p, v >> 16), v); }

// Fills in the headers of the flow's next packet and returns its length on the wire.
uint32_t next_packet(Flow& f, uint8_t* frame) {
  const uint32_t n = f.sent++;
  const bool tcp = f.proto == 6, closing = tcp && f.total - n <= 2;
  const int from = n < 3 ? n % 2 : closing ? (f.total - n) % 2 : next_random() % 100 < 60;
  uint32_t payload =
      from ? (next_random() % 4 ? 1400 : next_random() % 1400) : (next_random() % 4 ? 0 : next_random() % 500);
  if (tcp && (n < 3 || closing)) payload = 0;
  if (f.proto == 1) payload = 56;
  const uint32_t l4_len = (tcp ? 20 : 8) + payload;

  uint8_t* p = put32(put16(put32(put16(frame, 0x0200), 2 - from), 0x0200), 1 + from);
  if (f.vlan) p = put16(put16(p, 0x8100), f.vlan);
  p = put16(p, f.v6 ? 0x86dd : 0x0800);
  if (f.v6) {
    p = put16(put16(put32(p, 0x60000000), l4_len), f.proto << 8 | 60);
    for (int side : {from, 1 - from}) p = put32(put32(put32(put32(p, 0x20010db8), side), 0), f.host[side]);
  } else {
    uint8_t* header = p;
    p = put16(put16(put16(put16(p, 0x4500), 20 + l4_len), n), 0x4000);
    p = put32(put32(put16(put16(p, (from ? 54 : 64) << 8 | f.proto), 0), f.host[from]), f.host[1 - from]);
    uint32_t sum = 0;
    for (int i = 0; i < 20; i += 2) sum += header[i] << 8 | header[i + 1];
    while (sum >> 16) sum = (sum & 0xffff) + (sum >> 16);
    put16(header + 10, ~sum);
  }
  if (tcp) {
    const uint32_t flags = n == 0 ? 0x02 : n == 1 ? 0x12 : closing ? 0x11 : payload ? 0x18 : 0x10;
    p = put32(put32(put16(put16(p, f.port[from]), f.port[1 - from]), f.seq[from]), n ? f.seq[1 - from] : 0);
    p = put32(put16(put16(p, 0x5000 | flags), 65535), 0);
    f.seq[from] += payload + ((flags & 3) != 0);
  } else if (f.proto == 17) {
    p = put16(put16(put16(put16(p, f.port[from]), f.port[1 - from]), l4_len), 0);
  } else {
    p = put16(put16(put32(p, from ? 0 : 0x08000000), f.port[0]), n);
  }
  for (uint32_t i = 0; i < payload + 8; i += 8) {
    const uint64_t noise = i < payload ? next_random() : 0;
    std::memcpy(p + i, &noise, 8);
  }
  std::memset(p + payload, 0, 8);
  return std::max<uint32_t>(60, p - frame + payload);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) return std::fputs("usage: make_trace PACKETS [SNAPLEN] [ACTIVE_FLOWS] [SEED]\n", stderr), 2;
  const auto arg = [&](int i, uint64_t fallback) { return argc > i ? std::strtoull(argv[i], nullptr, 10) : fallback; };
  const uint64_t packets = arg(1, 0);
  const uint32_t snaplen = arg(2, 96);
  rng_state = arg(4, 1);
  std::vector<Flow> flows(arg(3, 50000));
  for (Flow& f : flows) f = new_flow();

  const uint32_t file_header[] = {0xa1b2c3d4, 0x00040002, 0, 0, snaplen, 1};
  std::fwrite(file_header, sizeof file_header, 1, stdout);
  uint64_t micros = 1700000000ull * 1000000;
  uint8_t frame[2048] = {};
  size_t current = 0;
  for (uint64_t i = 0; i < packets; ++i) {
    if (next_random() % 100 < 60) current = next_random() % 2 ? skewed(flows.size()) - 1 : next_random() % flows.size();
    Flow& f = flows[current];
    const uint32_t len = next_packet(f, frame), caplen = std::min(len, snaplen);
    micros += std::lround(-10 * std::log(uniform()));
    const uint32_t record[] = {uint32_t(micros / 1000000), uint32_t(micros % 1000000), caplen, len};
    std::fwrite(record, sizeof record, 1, stdout);
    std::fwrite(frame, caplen, 1, stdout);
    if (f.sent >= f.total) f = new_flow();
  }
  return std::fflush(stdout) != 0;
}
