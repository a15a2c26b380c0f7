// The stand-alone program of the Tribeca paper: each benchmark query hard-coded, on one thread,
// as a careful engineer would write it. It reads only what make_trace writes.
//
//   by_hand read|count|filter|windows|hosts|ports|flows|batch trace.pcap
//
// It prints the rows of the .tq file of the same name as CSV without a header. `read` only reads
// the file, like the paper's dd.
#include <arpa/inet.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <cstring>
#include <string_view>
#include <vector>

namespace {

template <class T>
T load(const uint8_t* p) {
  T v;
  std::memcpy(&v, p, sizeof v);
  return v;
}
uint16_t load_be16(const uint8_t* p) { return ntohs(load<uint16_t>(p)); }
uint64_t mix(uint64_t a, uint64_t b) {
  const auto m = static_cast<unsigned __int128>(a ^ 0x9e3779b97f4a7c15) * (b ^ 0xbf58476d1ce4e5b9);
  return static_cast<uint64_t>(m) ^ static_cast<uint64_t>(m >> 64);
}

struct Addr {
  uint64_t hi, lo;
  bool operator==(const Addr&) const = default;
  uint64_t hash() const { return mix(hi, lo); }
};
struct Ports {
  uint32_t both;
  bool operator==(const Ports&) const = default;
  uint64_t hash() const { return mix(both, 0); }
};
struct FlowKey {
  Addr src, dst;
  uint64_t rest;
  bool operator==(const FlowKey&) const = default;
  uint64_t hash() const { return mix(src.hash() ^ rest, dst.hash()); }
};

// Open addressing with the totals beside the key: one cache miss per packet.
template <class Key>
struct Table {
  struct Slot {
    Key key;
    uint64_t packets, bytes;
  };
  std::vector<Slot> slots = std::vector<Slot>(1024);
  size_t used = 0;

  Slot& find(const Key& key) {
    const size_t mask = slots.size() - 1;
    size_t i = key.hash() & mask;
    while (slots[i].packets && !(slots[i].key == key)) i = (i + 1) & mask;
    return slots[i];
  }
  void add(const Key& key, uint32_t len) {
    Slot& slot = find(key);
    slot.bytes += len;
    if (slot.packets++) return;
    slot.key = key;
    if (++used * 2 <= slots.size()) return;
    std::vector<Slot> old(slots.size() * 2);
    old.swap(slots);
    for (const Slot& s : old)
      if (s.packets) find(s.key) = s;
  }
  void print_summary() const {
    uint64_t packets = 0, bytes = 0;
    for (const Slot& s : slots) packets = std::max(packets, s.packets), bytes = std::max(bytes, s.bytes);
    std::printf("%zu,%" PRIu64 ",%" PRIu64 "\n", used, packets, bytes);
  }
};

enum Query : unsigned {
  kRead = 0,
  kCount = 1,
  kFilter = 2,
  kWindows = 4,
  kHosts = 8,
  kPorts = 16,
  kFlows = 32,
  kBatch = 63
};

template <unsigned Q>
struct Run {
  uint64_t packets = 0, bytes = 0, syns = 0, syn_bytes = 0;
  uint64_t window_end = 0, window_bytes = 0, windows = 0, peak = 0;
  Table<Addr> hosts;
  Table<Ports> ports;
  Table<FlowKey> flows;

  void packet(const uint8_t* record) {
    const auto caplen = load<uint32_t>(record + 8), len = load<uint32_t>(record + 12);
    if (Q & kCount) ++packets, bytes += len;
    if (Q & kWindows) {
      const uint64_t micros = load<uint32_t>(record) * 1000000ull + load<uint32_t>(record + 4);
      if (micros >= window_end) window_end = (micros / 5000 + 1) * 5000, window_bytes = 0, ++windows;
      peak = std::max(peak, window_bytes += len);
    }
    if (!(Q & (kFilter | kHosts | kPorts | kFlows)) || caplen < 38) return;
    const uint8_t *p = record + 16 + 12, *end = record + 16 + caplen;
    if (load_be16(p) == 0x8100) p += 4;
    const uint16_t ethertype = load_be16(p);
    p += 2;
    Addr src, dst;
    uint8_t proto;
    if (ethertype == 0x0800) {
      proto = p[9], src = {0, load<uint32_t>(p + 12)}, dst = {0, load<uint32_t>(p + 16)};
      p += (p[0] & 15) * 4;
    } else if (ethertype == 0x86dd && p + 40 <= end) {
      proto = p[6], src = load<Addr>(p + 8), dst = load<Addr>(p + 24);
      p += 40;
    } else {
      return;
    }
    if (Q & kHosts) hosts.add(src, len);
    if ((proto != 6 && proto != 17) || p + 4 > end) return;
    if ((Q & kFilter) && proto == 6 && p + 14 <= end && load_be16(p + 2) == 443 && (p[13] & 0x12) == 0x02)
      ++syns, syn_bytes += len;
    if (Q & kPorts) ports.add({load<uint32_t>(p)}, len);
    if (Q & kFlows) flows.add({src, dst, uint64_t{proto} << 32 | load<uint32_t>(p)}, len);
  }

  int scan(int fd) {
    std::vector<uint8_t> buffer(256 << 10);
    size_t at = 24, filled = 0;
    for (ssize_t got; (got = read(fd, buffer.data() + filled, buffer.size() - filled)) > 0;) {
      if (Q == kRead) continue;
      filled += got;
      for (size_t next; at + 16 <= filled && (next = at + 16 + load<uint32_t>(&buffer[at + 8])) <= filled; at = next)
        packet(&buffer[at]);
      std::memmove(buffer.data(), buffer.data() + at, filled -= at);
      at = 0;
    }
    if (Q & kCount) std::printf("%" PRIu64 ",%" PRIu64 "\n", packets, bytes);
    if (Q & kFilter) std::printf("%" PRIu64 ",%" PRIu64 "\n", syns, syn_bytes);
    if (Q & kWindows) std::printf("%" PRIu64 ",%" PRIu64 "\n", windows, peak);
    if (Q & kHosts) hosts.print_summary();
    if (Q & kPorts) ports.print_summary();
    if (Q & kFlows) flows.print_summary();
    return 0;
  }
};

}  // namespace

int main(int argc, char** argv) {
  const int fd = argc == 3 ? open(argv[2], O_RDONLY) : -1;
  const std::string_view query = fd < 0 ? "" : argv[1];
  if (query == "read") return Run<kRead>{}.scan(fd);
  if (query == "count") return Run<kCount>{}.scan(fd);
  if (query == "filter") return Run<kFilter>{}.scan(fd);
  if (query == "windows") return Run<kWindows>{}.scan(fd);
  if (query == "hosts") return Run<kHosts>{}.scan(fd);
  if (query == "ports") return Run<kPorts>{}.scan(fd);
  if (query == "flows") return Run<kFlows>{}.scan(fd);
  if (query == "batch") return Run<kBatch>{}.scan(fd);
  std::fputs("usage: by_hand read|count|filter|windows|hosts|ports|flows|batch trace.pcap\n", stderr);
  return 2;
}
