// The rewriters behind `anonymize`, `truncate`, `shift` and `dedup`, and what those ask of a packet.
#include "base/hash.h"
#include "base/saturate.h"
#include "protocols/declare.h"
#include "protocols/decode/framing.h"
#include "protocols/derived_packets.h"
#include "types/annex.h"
#include "types/rewriter.h"

namespace tq {
namespace {

// Gives one packet for each, which may depend on the cell of one argument.
using Edit = Packet (*)(const Packet& packet, const void* argument, DerivedPackets& derived);

class Editor final : public Rewriter {
 public:
  explicit Editor(Edit edit) : edit_(edit) {}

  size_t rewrite(const Packet* in, Rows rows, Packet* out, Row* kept) override {
    derived_.start_batch();
    for (const Row row : rows) {
      out[row] = edit_(in[row], arguments_.empty() ? nullptr : arguments_[0].cell(row), derived_);
      *kept++ = row;
    }
    return rows.size();
  }
  void take_arguments(std::span<const Column> columns) override { arguments_ = columns; }
  void finish() override {}

 private:
  Edit edit_;
  DerivedPackets derived_;
  std::span<const Column> arguments_;
};

bool register_edit(const char* name, Edit edit, bool keeps_hosts = false) {
  return register_rewriter({name, "", [edit](Heap&, size_t, Report&) { return std::make_unique<Editor>(edit); },
                            /*keeps_state=*/false, keeps_hosts});
}

Packet with_anonymous_bytes(const Packet& packet, const void* argument, DerivedPackets& derived) {
  const auto bytes = load<Bytes>(argument);
  uint8_t* copy = derived.allocate(bytes.size);
  std::copy_n(bytes.data, bytes.size, copy);
  return derive_packet(packet, derived.anonymous(packet.origin), {copy, bytes.size},
                       packet.len - std::min(packet.len, packet.origin->fcs_length));
}

Packet truncated(const Packet& packet, const void* argument, DerivedPackets& derived) {
  const Bytes kept = packet.bytes().first(load<int64_t>(argument));
  const Bytes options = pcapng_options_of(packet);
  uint8_t* copy = derived.allocate(kept.size + options.size);
  std::copy_n(options.data, options.size, std::copy_n(kept.data, kept.size, copy));
  Packet result = derive_packet(packet, packet.origin, {copy, kept.size}, packet.len);
  result.annex_size = options.size;
  return result;
}

Packet shifted(const Packet& packet, const void* argument, DerivedPackets& derived) {
  constexpr int64_t kMicrosecond = 1000;
  const auto amount = load<int64_t>(argument);
  Packet result = packet;
  result.ts = saturated_add(packet.ts, amount);
  if (amount % kMicrosecond) result.origin = derived.in_nanoseconds(packet.origin);
  return result;
}

// Through the transport header; of a packet that is not IP, through the last header that is known.
int64_t headers_size(const Packet& packet) {
  const Layers& layers = packet.layers;
  if (!(layers.flags & kHasIp)) {
    const Bytes arp = find_header(packet, find_framing(Numbering::EtherType, 0x0806));
    if (arp.has(0, 6)) return arp.data - packet.data + 8 + 2 * int64_t{arp[4] + arp[5]};
    return packet.caplen - static_cast<int64_t>(walk_headers(packet, [](Framing, Bytes) { return false; }).second.size);
  }
  const Bytes header = transport_bytes(packet);
  if (header.empty()) {
    const bool is_v6 = layers.flags & kHasIpv6;
    return layers.network + (is_v6 ? (layers.flags & kIsFragment ? 48 : 40) : (packet.data[layers.network] & 15) * 4);
  }
  if (layers.proto == kProtoTcp) return layers.transport + (header.has(12, 1) ? std::max(header[12] >> 4, 5) * 4 : 20);
  const bool has_eight = (layers.flags & kHasPorts) || layers.proto == kProtoIcmp || layers.proto == kProtoIcmpv6;
  return layers.transport + (layers.proto == kProtoSctp ? 12 : has_eight ? 8 : 0);
}

// A switch changes the tags of a copy, and a router also its MAC addresses, its TTL and so IPv4's checksum.
int64_t copy_key(const Packet& packet) {
  const Bytes ip = packet.layers.flags & kHasIp ? through_ip(packet).from(packet.layers.network) : Bytes();
  if (!ip.has(0, 20)) {
    const Bytes arp = find_header(packet, find_framing(Numbering::EtherType, 0x0806));
    return static_cast<int64_t>(hash_bytes(arp.empty() ? packet.bytes() : arp.first(28), 0));
  }
  // A tag can move the end of what a snap length keeps, so only so much is compared. The checksums cover the rest.
  const bool is_v6 = packet.layers.flags & kHasIpv6;
  const size_t compared = packet.caplen < packet.len ? headers_size(packet) - packet.layers.network : ip.size;
  const uint64_t start = hash_bytes(ip.first(is_v6 ? 7 : 8).from(2), is_v6 ? 0 : ip[9]);
  return static_cast<int64_t>(hash_bytes(ip.first(compared).from(is_v6 ? 8 : 12), start));
}

const bool kEditsDefined[] = {
    register_edit("_anonymize", with_anonymous_bytes),
    register_edit("_truncate", truncated),
    register_edit("_shift", shifted, true),
    define("_headers_size", "", {kPacket}, kInt, [](const Packet& p) { return headers_size(p); }, {.cost = 10}),
    define("_copy_key", "", {kPacket}, kInt, [](const Packet& p) { return copy_key(p); }, {.cost = 50}),
};

}  // namespace
}  // namespace tq
