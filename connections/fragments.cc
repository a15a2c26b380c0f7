#include "connections/fragments.h"

#include "base/hash.h"
#include "protocols/declare.h"

namespace tq {

std::optional<Fragment> read_fragment(const Packet& packet) {
  constexpr size_t kLargestIpLength = 0xffff;
  if (!(packet.layers.flags & kIsFragment)) return std::nullopt;
  const Bytes ip = through_ip(packet).from(packet.layers.network);
  Fragment fragment;
  size_t size = 0;
  size_t data_at = 0;
  if (packet.layers.flags & kHasIpv4) {
    data_at = size = (ip[0] & 15U) * size_t{4};
    if (size < 20 || !ip.has(0, size)) return std::nullopt;
    fragment.key = {{}, load_be16(ip.data + 4), ip[9], 4};
    std::memcpy(fragment.key.addresses, ip.data + 12, 8);
    fragment.offset = (load_be16(ip.data + 6) & 0x1fffU) * size_t{8};
    fragment.is_last = !(ip[6] & 0x20);
  } else {
    size_t link = 6;
    for (size = 40; ip.has(size, 8) && ip[link] != kProtoFragment;) {
      const size_t next = size + ipv6_extension_size(ip[link], ip[size + 1]);
      link = size;
      size = next;
    }
    if (!ip.has(size, 8)) return std::nullopt;
    fragment.key = {{}, load_be32(ip.data + size + 4), 0, 6};
    std::memcpy(fragment.key.addresses, ip.data + 8, 32);
    fragment.offset = load_be16(ip.data + size + 2) & 0xfff8;
    fragment.is_last = !(ip[size + 3] & 1);
    fragment.link_at = packet.layers.network + link;
    fragment.next_header = ip[size];
    data_at = size + 8;
  }
  if (ip_length(packet) < static_cast<int64_t>(data_at)) return std::nullopt;
  fragment.length = ip_length(packet) - data_at;
  if (fragment.offset + fragment.length + size - (fragment.link_at ? 40 : 0) > kLargestIpLength) return std::nullopt;
  fragment.headers_size = packet.layers.network + size;
  fragment.data = ip.from(data_at);
  return fragment;
}

namespace {

// A word is far cheaper as a key than a DatagramKey, and most packets are no fragments. Trackers compare the rest.
uint64_t datagram_of(const Packet& packet) {
  if (!(packet.layers.flags & kIsFragment)) [[likely]]
    return 0;
  const std::optional<Fragment> fragment = read_fragment(packet);
  return fragment ? hash_bytes({reinterpret_cast<const uint8_t*>(&fragment->key), sizeof fragment->key}, 0) >> 2 | 1
                  : 2;
}

const bool kDatagramDefined[] = {
    define_packet_field(
        "_datagram", kInt, [](const Packet& packet) { return datagram_of(packet); }, 62),
};

}  // namespace
}  // namespace tq
