// Finds the outermost IP and transport headers of each packet.
#include "protocols/decode/layers.h"

#include "protocols/decode/framing.h"

namespace tq {
namespace {

constexpr size_t kLargestOffset = 0xffff;

void set_transport(Packet& packet, size_t offset) {
  const size_t end = through_ip(packet).size;
  if (offset > kLargestOffset || offset > size_t{packet.layers.network} + ip_length(packet)) return;
  packet.layers.transport = offset;
  if (offset < end) packet.layers.flags |= transport_flag(packet.layers.proto);
}

void set_trailer(Packet& packet, size_t least_length) {
  const size_t end = packet.layers.network + std::max<int64_t>(ip_length(packet), static_cast<int64_t>(least_length));
  packet.layers.trailer = std::min(packet.caplen - std::min<size_t>(end, packet.caplen), kLargestOffset);
}

void decode_ipv4(Packet& packet, Bytes header) {
  packet.layers.flags = kHasIpv4;
  set_trailer(packet, 20);
  if (!header.has(9, 1)) return;
  const uint16_t fragment = load_be16(header.data + 6);
  const size_t size = (header[0] & 15U) * size_t{4};
  packet.layers.proto = header[9];
  packet.layers.flags |= kHasProto | (fragment & 0x3fff ? kIsFragment : 0);
  if (size < 20 || (fragment & 0x1fff) != 0) return;
  // As in IPv6, an Authentication Header is looked through, unless the packet is a fragment.
  const Bytes rest = through_ip(packet).from(packet.layers.network + size);
  const bool is_signed = header[9] == kProtoAuthentication && !(fragment & 0x3fff) && rest.has(0, 2);
  if (is_signed) packet.layers.proto = rest[0];
  set_transport(packet,
                packet.layers.network + size + (is_signed ? ipv6_extension_size(kProtoAuthentication, rest[1]) : 0));
}

void decode_ipv6(Packet& packet, Bytes header) {
  packet.layers.flags = kHasIpv6;
  set_trailer(packet, 40);
  header = through_ip(packet).from(packet.layers.network);
  if (!header.has(6, 1)) return;
  uint8_t proto = header[6];
  size_t offset = 40;
  bool is_later_fragment = false;
  while (is_ipv6_extension(proto) && !is_later_fragment) {
    if (!header.has(offset, proto == kProtoFragment ? 4 : 2)) return;
    if (proto == kProtoFragment) {
      const uint16_t fragment = load_be16(header.data + offset + 2);
      if (fragment & 0xfff9) packet.layers.flags |= kIsFragment;
      is_later_fragment = fragment >> 3;
    }
    const size_t size = ipv6_extension_size(proto, header[offset + 1]);
    proto = header[offset];
    offset += size;
  }
  packet.layers.proto = proto;
  packet.layers.flags |= kHasProto;
  if (!is_later_fragment) set_transport(packet, packet.layers.network + offset);
}

}  // namespace

void decode_by_walking(Packet& packet) {
  packet.layers = {};
  const Bytes header = find_header(packet, ip_framing);
  if (header.empty() || header.data > packet.data + kLargestOffset) return;
  packet.layers.network = header.data - packet.data;
  if (header[0] >> 4 == 4) decode_ipv4(packet, header);
  if (header[0] >> 4 == 6) decode_ipv6(packet, header);
}

int64_t length_in_place_of_zero(const Packet& packet) {
  const size_t network = packet.layers.network;
  const bool is_v6 = packet.layers.flags & kHasIpv6;
  if (is_v6 && network + 6 < packet.caplen && packet.data[network + 6] == 59) return 40;  // nothing follows
  return std::max<int64_t>(
      0, int64_t{std::max(packet.len, packet.caplen)} - packet.origin->fcs_length - packet.layers.network);
}

}  // namespace tq
