#include "protocols/declare.h"

namespace tq {

bool define_digested_field(const char* name, Type result, Kernel for_packets, DigestForm for_digests, Traits traits) {
  return define(name, "",
                accepting({result,
                           std::move(for_packets),
                           {kPacket},
                           {},
                           traits.bits,
                           traits.cost,
                           traits.reach,
                           std::move(for_digests)}));
}

bool define_flagged_header(const char* name, uint8_t flag) {
  const auto header_of = [flag, start = flag & kHasIp ? &Layers::network : &Layers::transport](const Packet& packet) {
    const size_t offset = packet.layers.*start;
    return only_if(packet.layers.flags & flag, Bytes{packet.data + offset, through_ip(packet).size - offset});
  };
  return define(name, "",
                accepting({.result = kBytes,
                           .kernel = packet_kernel(header_of),
                           .parameters = {kPacket},
                           .reach = Reach::Headers,
                           .from_digest = digest_header(flag),
                           .layer = flag}));
}

bool define_transport_header(const char* name, uint8_t proto) {
  return define_packet_field(name, kBytes, [proto](const Packet& packet) {
    const size_t start = packet.layers.transport;
    const size_t end = through_ip(packet).size;
    return only_if((packet.layers.proto == proto) & (start != 0) & (start < end),
                   Bytes{packet.data + start, end - start});
  });
}

}  // namespace tq
