#include "protocols/decode/vector_decode.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "base/cpu.h"
#include "protocols/decode/layers.h"

namespace tq {

#ifdef __x86_64__

namespace {

// A lane for each of eight packets.
using EightInts [[gnu::vector_size(32)]] = int32_t;

// Not by reference: Clang takes any reference to a vector to be aligned.
[[gnu::target("avx2")]] inline EightInts eight_at(const void* at) {
  return EightInts(_mm256_loadu_si256(static_cast<const __m256i*>(at)));
}
[[gnu::target("avx2")]] inline void put_eight(void* at, EightInts values) {
  _mm256_storeu_si256(static_cast<__m256i*>(at), __m256i(values));
}
[[gnu::target("avx2")]] inline __m256i load_halves(const void* low, const void* high) {
  return _mm256_loadu2_m128i(static_cast<const __m128i*>(high), static_cast<const __m128i*>(low));
}
[[gnu::target("avx2")]] inline EightInts either(EightInts mask, EightInts set, EightInts unset) {
  return EightInts(_mm256_blendv_ps(__m256(unset), __m256(set), __m256(mask)));
}

// The four words at `start(i)`, for each packet i.
struct FourWordsOfEight {
  template <class Start>
  [[gnu::target("avx2"), gnu::always_inline]] explicit FourWordsOfEight(const Start& start) {
    __m256i rows[4];
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; ++i) rows[i] = load_halves(start(i), start(i + 4));
    const __m256i pairs[] = {_mm256_unpacklo_epi32(rows[0], rows[1]), _mm256_unpacklo_epi32(rows[2], rows[3]),
                             _mm256_unpackhi_epi32(rows[0], rows[1]), _mm256_unpackhi_epi32(rows[2], rows[3])};
    first = EightInts(_mm256_unpacklo_epi64(pairs[0], pairs[1]));
    second = EightInts(_mm256_unpackhi_epi64(pairs[0], pairs[1]));
    third = EightInts(_mm256_unpacklo_epi64(pairs[2], pairs[3]));
    fourth = EightInts(_mm256_unpackhi_epi64(pairs[2], pairs[3]));
  }
  EightInts first, second, third, fourth;
};

// The decoder's constants. It reads them from memory, which costs nothing, whereas GCC 12 would build each anew in
// three instructions.
struct DecoderConstants {
  template <int32_t N>
  static constexpr EightInts kAll = {N, N, N, N, N, N, N, N};
  EightInts byte = kAll<0xff>, half = kAll<0xffff>, four = kAll<4>, ethernet_size = kAll<14>, twenty = kAll<20>;
  EightInts tag = kAll<0x0081>, ipv4_type = kAll<0x0008>, ipv6_type = kAll<0xdd86>;
  EightInts plain_ipv4 = kAll<0x45>, fragment_bits = kAll<0xff3f>, six = kAll<6>, no_shortcut = kAll<kNoShortcut>;
  EightInts udp = kAll<kProtoUdp>, first_rare = kAll<kProtoAuthentication>, icmpv6 = kAll<kProtoIcmpv6>;
  EightInts has_tcp = kAll<kHasTcp>, has_udp = kAll<kHasUdp>, has_ipv4 = kAll<kHasProto | kHasIpv4>;
  // A shuffle that makes a number of the first two bytes of each lane.
  EightInts big_endian = {-0x7f80'0000 + 0x0001, -0x7f80'0000 + 0x0405, -0x7f80'0000 + 0x0809, -0x7f80'0000 + 0x0c0d,
                          -0x7f80'0000 + 0x0001, -0x7f80'0000 + 0x0405, -0x7f80'0000 + 0x0809, -0x7f80'0000 + 0x0c0d};
};
constexpr DecoderConstants kDecoderConstants;

// What the links' headers lead to.
struct EightIpHeaders {
  EightInts network;  // from the start of the frame
  EightInts is_ip;    // all ones or all zeros
  EightInts first;    // byte 0
  EightInts lengths;  // bytes 2 to 5
  EightInts rest;     // bytes 6 to 9
};

// Returns a bit for each packet that is of no common shape.
[[gnu::target("avx2"), gnu::always_inline]] inline unsigned decode_eight(const EightIpHeaders& ip,
                                                                         const DecoderConstants& k, const FrameList& in,
                                                                         const HeaderPlaces& out, size_t i) {
  const EightInts v4 = (ip.first == k.plain_ipv4) & ((ip.rest & k.fragment_bits) == 0);
  const EightInts v6 = ip.first >> 4 == k.six;
  const EightInts proto = either(v6, ip.rest, ip.rest >> 24) & k.byte;
  const EightInts header_size = k.twenty + (v6 & k.twenty);
  const EightInts ip_length =
      EightInts(_mm256_shuffle_epi8(__m256i(either(v6, ip.lengths >> 16, ip.lengths)), __m256i(k.big_endian))) +
      (v6 & header_size);
  const EightInts network = eight_at(in.starts + i) + ip.network;
  const EightInts transport = network + header_size;
  const EightInts captured_end = eight_at(in.starts + i) + eight_at(in.caplens + i);
  const auto end = EightInts(_mm256_min_epi32(__m256i(network + ip_length), __m256i(captured_end)));
  const EightInts trailer = captured_end - end;
  const EightInts is_tcp = proto == k.six;
  const EightInts is_udp = proto == k.udp;
  const EightInts flags = (is_tcp & k.has_tcp) | (is_udp & k.has_udp) | (k.has_ipv4 - v6);
  const EightInts is_plain = is_tcp | is_udp | (v4 & (k.first_rare > proto)) | (proto == k.icmpv6);
  const EightInts is_common = ip.is_ip & (v4 | v6) & is_plain & (end > transport) & (k.half > trailer);
  put_eight(out.network + i, network);
  put_eight(out.transport + i, transport);
  put_eight(out.end + i, end);
  put_eight(out.ip_lengths + i, ip_length);
  put_eight(out.kinds + i, flags | proto << 8);

  const auto low = __m256i(ip.network | (ip.network + header_size) << 16);
  const auto high = __m256i(trailer | proto << 16 | flags << 24);
  const __m256i layers[] = {_mm256_unpacklo_epi32(low, high), _mm256_unpackhi_epi32(low, high)};
  _mm256_storeu2_m128i(reinterpret_cast<__m128i*>(out.layers + i + 4), reinterpret_cast<__m128i*>(out.layers + i),
                       layers[0]);
  _mm256_storeu2_m128i(reinterpret_cast<__m128i*>(out.layers + i + 6), reinterpret_cast<__m128i*>(out.layers + i + 2),
                       layers[1]);
  return _mm256_movemask_ps(__m256(is_common)) ^ 0xff;
}

}  // namespace

[[gnu::target("avx2")]] void place_common_headers(const FrameList& frames, const HeaderPlaces& out, uint8_t* unusual) {
  const FrameList in = frames;
  const HeaderPlaces places = out;
  if (in.origin->link_type == kLinkEthernet) {
    for (size_t i = 0; i < in.count; i += 8) {
      const DecoderConstants& k = *opaque(&kDecoderConstants);
      // The processor does not look far enough ahead by itself to hide the wait for the second-level cache.
#pragma GCC unroll 8
      for (size_t n = 0; n < 8; ++n) __builtin_prefetch(in.base + 20 + in.starts[i + n + FrameList::kSlack]);
      // Bytes 12 to 27 of a frame reach IPv4's protocol number even behind a tag.
      const FourWordsOfEight words([&](size_t n) { return in.base + 12 + in.starts[i + n]; });
      const EightInts tagged = (words.first & k.half) == k.tag;
      const EightInts start = either(tagged, words.second, words.first);
      const EightInts is_ip = ((start & k.half) == k.ipv4_type) | ((start & k.half) == k.ipv6_type);
      unusual[i / 8] =
          decode_eight({k.ethernet_size + (tagged & k.four), is_ip, start >> 16 & k.byte,
                        either(tagged, words.third, words.second), either(tagged, words.fourth, words.third)},
                       k, in, places, i);
    }
    return;
  }
  take_shortcuts(in, places.network);
  for (size_t i = 0; i < in.count; i += 8) {
    const DecoderConstants& k = *opaque(&kDecoderConstants);
    const FourWordsOfEight words([&](size_t n) { return in.base + in.starts[i + n] + places.network[i + n]; });
    const EightInts network = eight_at(places.network + i);
    unusual[i / 8] = decode_eight(
        {network, ~(network == k.no_shortcut), words.first & k.byte, (words.first >> 16 & k.half) | words.second << 16,
         (words.second >> 16 & k.half) | words.third << 16},
        k, in, places, i);
  }
}

#else

void place_common_headers(const FrameList& frames, const HeaderPlaces&, uint8_t* unusual) {
  std::fill_n(unusual, frames.count / 8, 0xff);
}

#endif

}  // namespace tq
