// decode_layers() for the common shapes: Ethernet with at most one tag, or a link with a shortcut, then IPv4 without
// options or IPv6 without extension headers.
//
// Traffic mixes tags, versions and protocols at random, so no branch depends on them. Both forms load first and check
// after, which kPacketSlack allows.
#include <array>

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "base/cpu.h"
#include "types/protocols/framing.h"
#include "types/protocols/layers.h"

namespace tq {
namespace {

constexpr uint8_t kNeedsWalker = 128;

// The flags that each protocol number gives.
constexpr auto kTransportFlags = [] {
  std::array<uint8_t, 256> flags{};
  for (size_t proto = 0; proto < flags.size(); ++proto) {
    flags[proto] = is_ipv6_extension(proto) ? kNeedsWalker : transport_flag(proto);
  }
  return flags;
}();

// How each version of IP is read. Masks apply to little-endian loads.
struct IpShape {
  uint32_t first_mask;
  uint32_t first;  // the first byte
  uint32_t fragment_mask;
  uint32_t length_at;
  uint32_t proto_at;
  uint32_t header_size;
  uint32_t counted_header;  // how much of the header its length field counts
  uint32_t flags;
};
constexpr IpShape kIpShapes[] = {
    {0xff, 0x45, 0xff3f, 2, 9, 20, 20, kHasIpv4 | kHasProto},
    {0xf0, 0x60, 0, 4, 6, 40, 0, kHasIpv6 | kHasProto},
};

inline size_t ethernet_shortcut(const uint8_t* frame) {
  const size_t network = 14 + 4 * size_t{load_be16(frame + 12) == 0x8100};
  return shortcut_if(is_ip_ether_type(frame + network - 2), network);
}

inline void decode_one(Packet& packet, uint64_t network) {
  const uint8_t* ip = packet.data + network;
  const IpShape& shape = kIpShapes[ip[0] >> 5 & 1];
  const uint64_t proto = ip[shape.proto_at];
  const uint64_t flags = kTransportFlags[proto] | shape.flags;
  const uint64_t transport = network + shape.header_size;
  const int64_t carried = int64_t{load_be16(ip + shape.length_at)} - shape.counted_header;
  const int64_t captured = int64_t{packet.caplen} - static_cast<int64_t>(transport);
  const int64_t inside = std::min(carried, captured);
  const uint64_t trailer = captured - inside;
  const uint64_t unusual = ((ip[0] & shape.first_mask) ^ shape.first) | (load<uint16_t>(ip + 6) & shape.fragment_mask) |
                           (flags & kNeedsWalker) | trailer >> 16 | (network & kNoShortcut);
  store(&packet.layers, network | transport << 16 | trailer << 32 | proto << 48 | flags << 56);
  if (unusual || inside <= 0) [[unlikely]]
    decode_by_walking(packet);
}

void decode_one_by_one(std::span<Packet> packets) {
  uint32_t link_type = kLinkEthernet;
  Shortcut shortcut = nullptr;
  for (Packet& packet : packets) {
    if (packet.origin->link_type == kLinkEthernet) {
      decode_one(packet, ethernet_shortcut(packet.data));
      continue;
    }
    if (packet.origin->link_type != link_type) shortcut = find_shortcut(link_type = packet.origin->link_type);
    shortcut ? decode_one(packet, shortcut(packet.data)) : decode_by_walking(packet);
  }
}

#ifdef __x86_64__

// A lane for each of eight packets.
using EightInts [[gnu::vector_size(32)]] = int32_t;

// The four words at `start(i)`, for each packet i.
template <class Start>
[[gnu::target("avx2")]] inline void load_words(const Start& start, EightInts* words) {
  __m256i rows[4];
#pragma GCC unroll 4
  for (size_t i = 0; i < 4; ++i) {
    rows[i] =
        _mm256_loadu2_m128i(reinterpret_cast<const __m128i*>(start(i + 4)), reinterpret_cast<const __m128i*>(start(i)));
  }
  const __m256i pairs[] = {_mm256_unpacklo_epi32(rows[0], rows[1]), _mm256_unpacklo_epi32(rows[2], rows[3]),
                           _mm256_unpackhi_epi32(rows[0], rows[1]), _mm256_unpackhi_epi32(rows[2], rows[3])};
  words[0] = EightInts(_mm256_unpacklo_epi64(pairs[0], pairs[1]));
  words[1] = EightInts(_mm256_unpackhi_epi64(pairs[0], pairs[1]));
  words[2] = EightInts(_mm256_unpacklo_epi64(pairs[2], pairs[3]));
  words[3] = EightInts(_mm256_unpackhi_epi64(pairs[2], pairs[3]));
}

// What the links' headers lead to.
struct EightIpHeaders {
  EightInts network;
  EightInts is_ip;    // all ones or all zeros
  EightInts first;    // byte 0
  EightInts lengths;  // bytes 2 to 5
  EightInts rest;     // bytes 6 to 9
};

[[gnu::target("avx2"), gnu::always_inline]] inline void decode_eight(Packet* p, const EightIpHeaders& ip) {
  const auto size_of = [p](size_t i) { return static_cast<int32_t>(p[i].caplen); };
  const EightInts caplen = {size_of(0), size_of(1), size_of(2), size_of(3),
                            size_of(4), size_of(5), size_of(6), size_of(7)};
  const EightInts v4 = (ip.first == 0x45) & ((ip.rest & 0xff3f) == 0);
  const EightInts v6 = ip.first >> 4 == 6;
  const EightInts proto = (v6 ? ip.rest : ip.rest >> 24) & 0xff;
  const EightInts length = v6 ? ip.lengths >> 16 : ip.lengths;
  const EightInts carried = ((length & 0xff) << 8 | (length >> 8 & 0xff)) - (~v6 & 20);
  const EightInts transport = ip.network + 20 + (v6 & 20);
  const EightInts captured = caplen - transport;
  const EightInts inside = carried < captured ? carried : captured;
  const EightInts trailer = captured - inside;
  const EightInts is_tcp = proto == kProtoTcp;
  const EightInts is_udp = proto == kProtoUdp;
  const EightInts flags = (is_tcp & kHasTcp) | (is_udp & kHasUdp) | ((kHasProto | kHasIpv4) - v6);
  const EightInts is_plain = is_tcp | is_udp | (v4 & (proto != kProtoSctp)) | (proto == kProtoIcmpv6);
  const EightInts is_common = ip.is_ip & (v4 | v6) & is_plain & (inside > 0) & (trailer >> 16 == 0);

  const auto low = __m256i(ip.network | transport << 16);
  const auto high = __m256i(trailer | proto << 16 | flags << 24);
  const __m256i layers[] = {_mm256_unpacklo_epi32(low, high), _mm256_unpackhi_epi32(low, high)};
#pragma GCC unroll 8
  for (size_t i = 0; i < 8; ++i) store(&p[i].layers, static_cast<int64_t>(layers[i / 2 % 2][i / 4 * 2 + i % 2]));
  for (unsigned left = _mm256_movemask_ps(__m256(is_common)) ^ 0xff; left; left &= left - 1) {
    decode_by_walking(p[std::countr_zero(left)]);
  }
}

// Bytes 12 to 27 of a frame reach IPv4's protocol number even behind a tag.
[[gnu::target("avx2")]] void decode_eight_ethernet(Packet* p) {
  EightInts words[4];
  load_words([p](size_t i) { return p[i].data + 12; }, words);
  const EightInts tagged = (words[0] & 0xffff) == 0x0081;
  const EightInts start = tagged ? words[1] : words[0];
  const EightInts is_ip = ((start & 0xffff) == 0x0008) | ((start & 0xffff) == 0xdd86);
  decode_eight(
      p, {14 + (tagged & 4), is_ip, start >> 16 & 0xff, tagged ? words[2] : words[1], tagged ? words[3] : words[2]});
}

[[gnu::target("avx2")]] void decode_eight_by_shortcut(Packet* p, Shortcut shortcut) {
  int32_t at[8];
#pragma GCC unroll 8
  for (size_t i = 0; i < 8; ++i) at[i] = static_cast<int32_t>(shortcut(p[i].data));
  EightInts words[4];
  load_words([&](size_t i) { return p[i].data + at[i]; }, words);
  const EightInts network = {at[0], at[1], at[2], at[3], at[4], at[5], at[6], at[7]};
  decode_eight(p, {network, network != int32_t{kNoShortcut}, words[0] & 0xff,
                   (words[0] >> 16 & 0xffff) | words[1] << 16, (words[1] >> 16 & 0xffff) | words[2] << 16});
}

// Returns how many packets it decoded.
[[gnu::target("avx2")]] size_t decode_by_eights(std::span<Packet> packets) {
  size_t done = 0;
  for (; done + 8 <= packets.size(); done += 8) {
    Packet* eight = &packets[done];
    const uint32_t link_type = eight->origin->link_type;
    uint32_t mixed = 0;
#pragma GCC unroll 8
    for (size_t i = 1; i < 8; ++i) mixed |= eight[i].origin->link_type ^ link_type;
    if (!mixed && link_type == kLinkEthernet) {
      decode_eight_ethernet(eight);
    } else if (const Shortcut shortcut = mixed ? nullptr : find_shortcut(link_type)) {
      decode_eight_by_shortcut(eight, shortcut);
    } else {
      decode_one_by_one({eight, 8});
    }
  }
  return done;
}

#endif

}  // namespace

void decode_layers(std::span<Packet> packets) {
#ifdef __x86_64__
  if (may_use_avx2()) packets = packets.subspan(decode_by_eights(packets));
#endif
  decode_one_by_one(packets);
}

}  // namespace tq
