// The Frame Relay and ATM queries of suites.py, hard-coded. It reads only what convert_trace writes.
//
//   paper_by_hand QUERY trace
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <cstring>
#include <string_view>
#include <vector>

namespace {

uint32_t load32(const uint8_t* at) {
  uint32_t value;
  std::memcpy(&value, at, sizeof value);
  return value;
}
uint32_t port_at(const uint8_t* at) { return at[0] << 8 | at[1]; }

struct Totals {
  uint64_t key = 0, packets = 0, bytes = 0;
  void add(uint32_t len) { ++packets, bytes += len; }
};

// Open addressing, doubled when half full.
class Groups {
 public:
  void add(uint32_t key, uint32_t len) {
    Totals& slot = find(key);
    slot.key = key;
    slot.add(len);
    if (slot.packets > 1 || ++used_ * 2 <= slots_.size()) return;
    std::vector<Totals> old(slots_.size() * 2);
    old.swap(slots_);
    for (const Totals& each : old) {
      if (each.packets) find(each.key) = each;
    }
  }
  bool print() const {
    const auto most = [this](auto member) { return std::ranges::max(slots_, {}, member).*member; };
    if (used_) std::printf("%zu,%" PRIu64 ",%" PRIu64 "\n", used_, most(&Totals::packets), most(&Totals::bytes));
    return used_ > 0;
  }

 private:
  Totals& find(uint64_t key) {
    size_t i = key * 0x9e3779b97f4a7c15 >> 32;
    while (slots_[i &= slots_.size() - 1].packets && slots_[i].key != key) ++i;
    return slots_[i];
  }

  std::vector<Totals> slots_ = std::vector<Totals>(4096);
  size_t used_ = 0;
};

// Calls `visit(record)` for each record of `header + size_of(record)` bytes, from byte `at` on.
void scan(int fd, size_t at, size_t header, auto size_of, auto visit) {
  std::vector<uint8_t> buffer(256 << 10);
  size_t filled = 0;
  for (ssize_t got; (got = read(fd, buffer.data() + filled, buffer.size() - filled)) > 0; at = 0) {
    filled += got;
    for (size_t next; at + header <= filled && (next = at + header + size_of(&buffer[at])) <= filled; at = next) {
      visit(&buffer[at]);
    }
    std::memmove(buffer.data(), buffer.data() + at, filled -= at);
  }
}

// Calls `visit(frame, ip, len)`.
void scan_frames(int fd, auto visit) {
  const auto caplen = [](const uint8_t* record) { return load32(record + 8); };
  scan(fd, 24, 16, caplen, [&](const uint8_t* record) {
    const uint8_t* frame = record + 16;
    visit(frame, frame + (frame[3] == 0xcc ? 4 : 24), load32(record + 12));
  });
}

// Calls `visit(vpi, vci)`.
void scan_cells(int fd, auto visit) {
  const auto nothing = [](const uint8_t*) { return 0; };
  scan(fd, 0, 64, nothing, [&](const uint8_t* record) {
    const uint32_t header = __builtin_bswap32(load32(record + 12));
    visit(header >> 20 & 0xff, header >> 4 & 0xffff);
  });
}

const uint8_t* transport(const uint8_t* ip) { return ip + (ip[0] & 15) * 4; }
bool is_large_https(const uint8_t* ip, uint32_t len) {
  return ip[9] == 6 && port_at(transport(ip) + 2) == 443 && len > 100;
}

}  // namespace

int main(int argc, char** argv) {
  const int fd = argc == 3 ? open(argv[2], O_RDONLY) : -1;
  if (fd < 0) return std::fputs("usage: paper_by_hand QUERY trace\n", stderr), 2;
  const std::string_view query = argv[1];
  Totals totals;
  Groups groups;
  const auto count_if = [&](auto passes) {
    scan_frames(fd, [&](auto, auto ip, uint32_t len) { passes(ip, len) ? totals.add(len) : void(); });
  };
  if (query == "fr-count") count_if([](auto, auto) { return true; });
  if (query == "fr-one") count_if([](auto ip, auto) { return ip[9] == 6; });
  if (query == "fr-three") count_if([](auto ip, auto len) { return is_large_https(ip, len); });
  if (query == "fr-five") {
    count_if([](auto ip, auto len) { return is_large_https(ip, len) && ip[8] > 60 && port_at(transport(ip)) > 40000; });
  }
  if (query == "fr-ports") {
    scan_frames(fd, [&](auto, auto ip, auto len) {
      if (ip[9] == 6 || ip[9] == 17) groups.add(load32(transport(ip)), len);
    });
  }
  if (query == "fr-channels") {
    scan_frames(fd, [&](auto frame, auto, auto len) { groups.add(frame[0] >> 2 << 4 | frame[1] >> 4, len); });
  }
  if (query == "atm-vci") scan_cells(fd, [&](auto, auto vci) { groups.add(vci, 64); });
  if (query == "atm-vci-vpi") scan_cells(fd, [&](auto vpi, auto vci) { groups.add(vpi << 16 | vci, 64); });
  if (query == "atm-circuit") scan_cells(fd, [&](auto, auto vci) { vci == 40 ? totals.add(64) : void(); });
  if (!groups.print()) std::printf("%" PRIu64 ",%" PRIu64 "\n", totals.packets, totals.bytes);
}
