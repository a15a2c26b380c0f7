#include "connections/connection.h"

#include <bitset>

#include "base/hash.h"
#include "protocols/declare.h"
#include "protocols/link/atm.h"
#include "types/digest.h"

namespace tq {
namespace {

// Common services that no probe names.
constexpr uint16_t kOtherServicePorts[] = {7,    9,    13,   19,   37,   43,   49,   70,   79,   111,  113,  119,
                                           135,  427,  464,  512,  513,  515,  520,  548,  623,  631,  873,  990,
                                           1521, 1723, 2375, 2376, 2379, 3128, 3260, 4789, 5601, 5985, 5986, 6081,
                                           6443, 8000, 8008, 8081, 8888, 9042, 9090, 9100, 9200};

// How likely a port is to be a server's, beside the other.
int standing_of(uint16_t port, uint16_t other) {
  // Below this, the ports that old systems give to clients are mixed with those of services.
  constexpr uint16_t kFirstHighPort = 5001;
  constexpr uint16_t kFirstUserPort = 1024;
  constexpr uint16_t kFirstEphemeralPort = 32768;
  static const std::bitset<65536> named = [] {
    std::bitset<65536> ports;
    for (const uint16_t each : kOtherServicePorts) ports.set(each);
    for (const ApplicationProtocol* protocol : application_protocols()) {
      for (const uint16_t each : protocol->ports) ports.set(each, each < kFirstEphemeralPort);
    }
    return ports;
  }();
  // NFS's clients take ports below 1024, and FTP's server opens its data connections from port 20.
  if (port == 2049) return 3;
  if (port == 20) return 0;
  if (named[port]) return port < kFirstUserPort ? 4 : 2;
  return port < kFirstUserPort && other >= kFirstHighPort ? 1 : 0;
}

// Enough for the longest TCP header, and for the start of a payload to tell who speaks.
constexpr size_t kSegmentStartSize = 76;

DigestForm digest_segment_start() {
  const auto compute = [whole = digest_transport_header()](const Digest& digest, void* cells, uint8_t* nulls) {
    whole->compute(digest, cells, nulls);
    for (Bytes& cell : std::span(static_cast<Bytes*>(cells), digest.count))
      cell.size = std::min(cell.size, kSegmentStartSize);
  };
  return std::make_shared<DigestField>(DigestField{.compute = compute});
}

// The same for both directions. ATM cells have none, since only the first of a packet shows its addresses.
uint64_t hosts_of(const Packet& packet) {
  const bool is_v4 = packet.layers.flags & kHasIpv4;
  const Bytes addresses = packet.bytes().from(packet.layers.network + (is_v4 ? 12 : 8));
  const size_t size = is_v4 ? 4 : 16;
  if (!(packet.layers.flags & kHasIp) || !addresses.has(0, 2 * size) || !atm_cell_of(packet).empty()) return 0;
  // An IPv6 address that maps an IPv4 one equals it.
  const auto hash = [](Bytes address) {
    const bool is_short =
        address.size == 4 || (load<uint64_t>(address.data) == 0 && load_be32(address.data + 8) == 0xffff);
    return is_short ? hash_word(load_be32(address.data + address.size - 4), 0) : hash_bytes(address, 0);
  };
  return hash(addresses.first(size)) + hash(addresses.from(size).first(size));
}

const bool kConnectionPartsDefined[] = {
    // It lies within any snap length that keeps the headers, so it must not raise that.
    define_packet_field(
        "_segment_start", kBytes,
        [](const Packet& p) {
          return only_if(!transport_bytes(p).empty(), transport_bytes(p).first(kSegmentStartSize));
        },
        digest_segment_start(), 64, 1, Reach::Record),
    define_packet_field(
        "_hosts", kInt, [](const Packet& p) { return hosts_of(p); }, 64, 10),
    // The compiler replaces a call by a running aggregate over all the packets.
    define("_so_far", "", [](Arguments args) { return std::optional(Overload{.result = args.back().type}); }),
};

}  // namespace

Speaker speaker_by_ports(uint16_t sport, uint16_t dport) {
  const int order = standing_of(dport, sport) - standing_of(sport, dport);
  return order > 0 ? Speaker::Client : order < 0 ? Speaker::Server : Speaker::Unknown;
}

Speaker guess_speaker(const PayloadSample& sample) {
  static const std::vector<const ApplicationProtocol*> telling = [] {
    std::vector<const ApplicationProtocol*> protocols;
    std::ranges::copy_if(application_protocols(), std::back_inserter(protocols),
                         [](const ApplicationProtocol* protocol) { return protocol->speaker; });
    return protocols;
  }();
  for (const ApplicationProtocol* protocol : telling) {
    if (sample.bytes.empty() || !protocol->runs_over(sample.is_tcp)) continue;
    if (const Speaker speaker = protocol->speaker(sample); speaker != Speaker::Unknown) return speaker;
  }
  return speaker_by_ports(sample.sport, sample.dport);
}

}  // namespace tq
