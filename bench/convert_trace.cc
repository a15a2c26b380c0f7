// Carries the IPv4 packets of make_trace's output over the links of the Tribeca paper, and writes them to stdout.
//
//   convert_trace fr trace.pcap    a Frame Relay pcap: 32 channels, of which every fourth is bridged and the rest
//   routed convert_trace atm trace.pcap   AtmTrace records: each packet's first cell, on one of 256 circuits and 4
//   paths
#include <cstdint>
#include <cstdio>
#include <string>

namespace {

using namespace std::string_literals;

struct RecordHeader {
  uint32_t seconds, microseconds, caplen, len;
};

void put(const void* bytes, size_t size) { std::fwrite(bytes, 1, size, stdout); }

void write_frame(RecordHeader header, const std::string& ethernet, const std::string& ip, uint32_t circuit) {
  const uint32_t dlci = 16 + circuit % 32;
  std::string link = {static_cast<char>(dlci >> 4 << 2), static_cast<char>(dlci << 4 | 1)};
  link += dlci % 4 ? "\x03\xcc"s : "\x03\x00\x80\x00\x80\xc2\x00\x07"s + ethernet.substr(0, 12) + "\x08\x00"s;
  header.len += link.size() - ethernet.size();
  header.caplen = link.size() + ip.size();
  put(&header, sizeof header);
  put((link + ip).data(), header.caplen);
}

void write_cell(RecordHeader header, const std::string& ip, uint32_t circuit) {
  const uint32_t fraction = (uint64_t{header.microseconds} << 32) / 1'000'000;
  const uint32_t words[] = {fraction, header.seconds, 0,
                            __builtin_bswap32(circuit / 256 % 4 << 20 | (32 + circuit % 256) << 4)};
  std::string payload = "\xaa\xaa\x03\0\0\0\x08\0"s + ip;
  payload.resize(48);
  put(words, sizeof words);
  put(payload.data(), payload.size());
}

}  // namespace

int main(int argc, char** argv) {
  FILE* in = argc == 3 ? std::fopen(argv[2], "rb") : nullptr;
  uint32_t file_header[6];
  if (!in || std::fread(file_header, sizeof file_header, 1, in) != 1) {
    std::fputs("usage: convert_trace fr|atm trace.pcap\n", stderr);
    return 2;
  }
  const bool is_atm = argv[1] == "atm"s;
  file_header[4] = 65535;
  file_header[5] = 107;
  if (!is_atm) put(file_header, sizeof file_header);
  std::string frame;
  for (RecordHeader header; std::fread(&header, sizeof header, 1, in) == 1;) {
    frame.resize(header.caplen);
    if (std::fread(frame.data(), frame.size(), 1, in) != 1) return 1;
    const size_t start = frame[12] == '\x81' ? 18 : 14;
    if (frame[start - 2] != 8) continue;
    const std::string ip = frame.substr(start);
    const uint32_t circuit = static_cast<uint8_t>(ip[18]) << 8 | static_cast<uint8_t>(ip[19]);
    is_atm ? write_cell(header, ip, circuit) : write_frame(header, frame.substr(0, start), ip, circuit);
  }
  return std::fflush(stdout) != 0;
}
