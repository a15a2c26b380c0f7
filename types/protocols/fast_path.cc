// decode_layers() for the common shapes: Ethernet with at most one tag, then IPv4 without options or IPv6 without
// extension headers.
//
// Traffic mixes tags, versions and protocols at random, so no branch depends on them. Both forms load first and check
// after, which kPacketSlack allows.
#include <array>

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "base/cpu.h"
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

// How the fast path reads each version of IP. Masks apply to little-endian loads.
struct IpShape {
  uint32_t start_mask;  // of the EtherType and the byte after it
  uint32_t start;
  uint32_t fragment_mask;
  uint32_t length_at;
  uint32_t proto_at;
  uint32_t header_size;
  uint32_t counted_header;  // how much of the header its length field counts
  uint32_t flags;
};
constexpr IpShape kIpShapes[] = {
    {0xffffff, 0x450008, 0xff3f, 2, 9, 20, 20, kHasIpv4 | kHasProto},
    {0xf0ffff, 0x60dd86, 0, 4, 6, 40, 0, kHasIpv6 | kHasProto},
};

void decode_one_by_one(std::span<Packet> packets) {
  for (Packet& packet : packets) {
    const uint64_t network = 14 + 4 * uint64_t{load<uint16_t>(packet.data + 12) == 0x0081};
    const uint8_t* ip = packet.data + network;
    const auto start = load<uint32_t>(ip - 2);
    const IpShape& shape = kIpShapes[start >> 7 & 1];
    const uint64_t proto = ip[shape.proto_at];
    const uint64_t flags = kTransportFlags[proto] | shape.flags;
    const uint64_t transport = network + shape.header_size;
    const int64_t carried = int64_t{load_be16(ip + shape.length_at)} - shape.counted_header;
    const int64_t captured = int64_t{packet.caplen} - static_cast<int64_t>(transport);
    const int64_t inside = std::min(carried, captured);
    const uint64_t trailer = captured - inside;
    const uint64_t unusual = ((start & shape.start_mask) ^ shape.start) |
                             (load<uint16_t>(ip + 6) & shape.fragment_mask) | (flags & kNeedsWalker) | trailer >> 16 |
                             (packet.origin->link_type ^ kLinkEthernet);
    store(&packet.layers, network | transport << 16 | trailer << 32 | proto << 48 | flags << 56);
    if (unusual || inside <= 0) [[unlikely]]
      decode_by_walking(packet);
  }
}

#ifdef __x86_64__

using EightInts [[gnu::vector_size(32)]] = int32_t;

// Bytes 12 to 27 of two frames: they reach IPv4's protocol number even behind a tag.
[[gnu::target("avx2")]] __m256i load_two_frames(const Packet& low, const Packet& high) {
  return _mm256_loadu2_m128i(reinterpret_cast<const __m128i*>(high.data + 12),
                             reinterpret_cast<const __m128i*>(low.data + 12));
}

// A lane for each of eight packets. Returns a bit for each that is of a common shape, if it is Ethernet.
[[gnu::target("avx2")]] unsigned decode_eight(Packet* p) {
  const __m256i frames[] = {load_two_frames(p[0], p[4]), load_two_frames(p[1], p[5]), load_two_frames(p[2], p[6]),
                            load_two_frames(p[3], p[7])};
  const __m256i pairs[] = {_mm256_unpacklo_epi32(frames[0], frames[1]), _mm256_unpacklo_epi32(frames[2], frames[3]),
                           _mm256_unpackhi_epi32(frames[0], frames[1]), _mm256_unpackhi_epi32(frames[2], frames[3])};
  const EightInts words[] = {
      EightInts(_mm256_unpacklo_epi64(pairs[0], pairs[1])), EightInts(_mm256_unpackhi_epi64(pairs[0], pairs[1])),
      EightInts(_mm256_unpacklo_epi64(pairs[2], pairs[3])), EightInts(_mm256_unpackhi_epi64(pairs[2], pairs[3]))};
  const auto size_of = [p](size_t i) { return static_cast<int32_t>(p[i].caplen); };
  const EightInts caplen = {size_of(0), size_of(1), size_of(2), size_of(3),
                            size_of(4), size_of(5), size_of(6), size_of(7)};

  const EightInts tagged = (words[0] & 0xffff) == 0x0081;
  const EightInts start = tagged ? words[1] : words[0];    // the EtherType, and bytes 0 and 1 of IP
  const EightInts lengths = tagged ? words[2] : words[1];  // bytes 2 to 5
  const EightInts rest = tagged ? words[3] : words[2];     // bytes 6 to 9
  const EightInts v4 = ((start & 0xffffff) == 0x450008) & ((rest & 0xff3f) == 0);
  const EightInts v6 = (start & 0xf0ffff) == 0x60dd86;
  const EightInts proto = (v6 ? rest : rest >> 24) & 0xff;
  const EightInts length = v6 ? lengths >> 16 : lengths;
  const EightInts carried = ((length & 0xff) << 8 | (length >> 8 & 0xff)) - (~v6 & 20);
  const EightInts network = 14 + (tagged & 4);
  const EightInts transport = network + 20 + (v6 & 20);
  const EightInts captured = caplen - transport;
  const EightInts inside = carried < captured ? carried : captured;
  const EightInts trailer = captured - inside;
  const EightInts is_tcp = proto == kProtoTcp;
  const EightInts is_udp = proto == kProtoUdp;
  const EightInts flags = (is_tcp & kHasTcp) | (is_udp & kHasUdp) | ((kHasProto | kHasIpv4) - v6);
  const EightInts is_plain = is_tcp | is_udp | (v4 & (proto != kProtoSctp)) | (proto == kProtoIcmpv6);
  const EightInts is_common = (v4 | v6) & is_plain & (inside > 0) & (trailer >> 16 == 0);

  const auto low = __m256i(network | transport << 16);
  const auto high = __m256i(trailer | proto << 16 | flags << 24);
  const __m256i layers[] = {_mm256_unpacklo_epi32(low, high), _mm256_unpackhi_epi32(low, high)};
#pragma GCC unroll 8
  for (size_t i = 0; i < 8; ++i) store(&p[i].layers, static_cast<int64_t>(layers[i / 2 % 2][i / 4 * 2 + i % 2]));
  return _mm256_movemask_ps(__m256(is_common));
}

// Returns how many packets it decoded.
[[gnu::target("avx2")]] size_t decode_by_eights(std::span<Packet> packets) {
  size_t done = 0;
  for (; done + 8 <= packets.size(); done += 8) {
    Packet* eight = &packets[done];
    uint32_t other_links = 0;
#pragma GCC unroll 8
    for (size_t i = 0; i < 8; ++i) other_links |= eight[i].origin->link_type ^ kLinkEthernet;
    for (unsigned left = other_links ? 0xff : decode_eight(eight) ^ 0xff; left; left &= left - 1) {
      decode_by_walking(eight[std::countr_zero(left)]);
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
