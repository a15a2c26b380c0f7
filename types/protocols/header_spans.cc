// The kernels that give the bytes from an IP or transport header. Most fields are loaded from what they give.
#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "base/cpu.h"
#include "types/protocols/declare.h"

namespace tq {
namespace {

// Where, in Layers taken as one word, a header's offset and its flag are.
struct SpanShifts {
  int offset;
  int flag;
};

#ifdef __x86_64__

using FourWords [[gnu::vector_size(32)]] = uint64_t;

[[gnu::target("avx2")]] __m256i load_pair(const void* low, const void* high) {
  return _mm256_loadu2_m128i(static_cast<const __m128i*>(high), static_cast<const __m128i*>(low));
}

// Returns how many of the contiguous rows it did.
[[gnu::target("avx2")]] size_t spans_by_fours(const Packet* packets, size_t count, SpanShifts shifts, Bytes* spans,
                                              uint8_t* nulls) {
  size_t done = 0;
  for (; done + 4 <= count; done += 4) {
    const Packet* p = packets + done;
    const __m256i first_two = load_pair(&p[0].data, &p[1].data);
    const __m256i last_two = load_pair(&p[2].data, &p[3].data);
    // The lanes are in the order 0, 2, 1, 3, which unpacking puts right again.
    const auto data = FourWords(_mm256_unpacklo_epi64(first_two, last_two));
    const auto caplen = FourWords(_mm256_unpackhi_epi64(first_two, last_two)) & 0xffffffff;
    const auto tail = [p](size_t i) { return reinterpret_cast<const uint8_t*>(p + i + 1) - 16; };
    const auto layers = FourWords(_mm256_unpackhi_epi64(load_pair(tail(0), tail(1)), load_pair(tail(2), tail(3))));
    const FourWords start = layers >> shifts.offset & 0xffff;
    const FourWords absent = (layers >> shifts.flag & 1) ^ 1;
    const auto pointers = __m256i((data + start) & (absent - 1));
    const auto sizes = __m256i((caplen - (layers >> 32 & 0xffff) - start) & (absent - 1));
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(spans + done), _mm256_unpacklo_epi64(pointers, sizes));
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(spans + done + 2), _mm256_unpackhi_epi64(pointers, sizes));
    const __m256i flags = _mm256_shuffle_epi8(__m256i(absent), _mm256_set1_epi16(0x0800));
    store(nulls + done,
          _mm_cvtsi128_si32(_mm_unpacklo_epi8(_mm256_castsi256_si128(flags), _mm256_extracti128_si256(flags, 1))));
  }
  return done;
}

#endif

}  // namespace

bool define_flagged_header(const char* name, uint8_t flag) {
  const SpanShifts shifts{flag & kHasIp ? 0 : 16, 56 + std::countr_zero(flag)};
  const Kernel portable = packet_kernel([shifts](const Packet& packet) {
    const auto layers = load<uint64_t>(&packet.layers);
    const size_t start = layers >> shifts.offset & 0xffff;
    return only_if(layers >> shifts.flag & 1, Bytes{packet.data + start, through_ip(packet).size - start});
  });
  const auto kernel = [=](const Call& call, ColumnBuffer& out) {
    size_t done = 0;
#ifdef __x86_64__
    if (may_use_avx2() && is_contiguous(call.rows) && !call.args[0].may_be_null()) {
      const size_t first = call.rows.front();
      done = spans_by_fours(call.args[0].as<Packet>() + first, call.rows.size(), shifts, out.as<Bytes>() + first,
                            out.nulls() + first);
    }
#endif
    portable({call.args, call.rows.subspan(done), call.arena, call.report}, out);
  };
  return define_kernel(name, "", {kPacket}, kBytes, kernel, {.reach = Reach::Headers});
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
