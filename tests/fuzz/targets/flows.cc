// NetFlow, IPFIX and sFlow. The input is the datagrams of one exporter, separated by `|MSG`; IPFIX is also read as a
// file.
#include "tests/fuzz/support.h"

namespace tq::fuzz {
namespace {

// A pcap file of raw IP, with ten seconds between datagrams. `filler` follows each, outside its IP packet.
std::string capture_of_exports(std::string_view input, char filler) {
  constexpr size_t kFillerSize = 16;
  std::string bytes("\xa1\xb2\xc3\xd4\0\2\0\4\0\0\0\0\0\0\0\0\0\0\xff\xff\0\0\0\x65", 24);
  size_t second = 0;
  for (std::string_view datagram : split(input, "|MSG")) {
    datagram = datagram.substr(0, 60000);
    const size_t size = 28 + datagram.size();
    for (const size_t word : {second += 10, 0UL, size + kFillerSize, size + kFillerSize, 0x45000000 + size, 0UL,
                              0x40110000UL, 1UL, 2UL, 0x9c400807UL, (size - 20) << 16}) {
      for (int shift = 24; shift >= 0; shift -= 8) bytes += static_cast<char>(word >> shift);
    }
    bytes.append(datagram).append(kFillerSize, filler);
  }
  return bytes;
}

void read_exports(std::string_view input) {
  static const Query query = compile_text(R"(
    out records = flows | set tos, next_hop, format, domain, applicationName, sourceMacAddress, mibObjectValueInteger,
      samplingProbability, flowStartNanoseconds, flowEndSeconds, dataRecordsReliability, flowId, element_9_12235
    out samples = sampled_packets | select len, src, dport, payload, sampling_rate)");
  const auto run = [](std::string_view contents) {
    const MemoryFile file(contents);
    return run_query(query, {.inputs = {file.path()}});
  };
  require(run(capture_of_exports(input, 0)) == run(capture_of_exports(input, 1)),
          "no record depends on the bytes after its datagram");
  if (input.starts_with(std::string_view("\0\x0a", 2))) run(input);
}

const bool has_flows_target = add_target("flows", read_exports);

}  // namespace
}  // namespace tq::fuzz
