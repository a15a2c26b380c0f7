// Writes a pcap of one-packet UDP flows to stdout, each from a new address, a microsecond apart.
//
//   make_flood PACKETS > flood.pcap
#include <arpa/inet.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>

int main(int argc, char** argv) {
  if (argc != 2) return std::fputs("usage: make_flood PACKETS\n", stderr), 2;
  const uint32_t file_header[] = {0xa1b2c3d4, 0x00040002, 0, 0, 65535, 1};
  std::fwrite(file_header, sizeof file_header, 1, stdout);
  struct {
    uint32_t seconds, micros, caplen = 44, len = 44;
    uint8_t ethernet[14] = {2, 0, 0, 0, 0, 2, 2, 0, 0, 0, 0, 1, 8, 0};
    uint8_t packet[30] = {0x45, 0, 0, 28, 0, 0, 0, 0, 64, 17, 0, 0, 0, 0, 0, 0, 10, 0, 0, 1, 4, 0, 0, 9, 0, 8};
  } record{};
  for (uint64_t i = 0, packets = std::strtoull(argv[1], nullptr, 10); i < packets; ++i) {
    record.seconds = 1700000000 + i / 1000000;
    record.micros = i % 1000000;
    const uint32_t source = htonl(0x0b000000 + i);
    std::memcpy(record.packet + 12, &source, sizeof source);
    std::fwrite(&record, sizeof record, 1, stdout);
  }
  return std::fflush(stdout) != 0;
}
