// The hottest loop in tq. Finding each record waits for the length of the one before, so all else is done for four
// records at once, in the shadow of the next four's waits.
#include "capture/formats/pcap_vector.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include <array>

#include "base/cpu.h"
#include "capture/formats/pcap_layout.h"
#include "types/time_zone.h"

namespace tq {

#ifdef __x86_64__

[[gnu::target("avx2")]] size_t list_pcap_by_fours(Bytes bytes, uint32_t largest, int64_t tick, ListRoom& room) {
  constexpr size_t kHeaderSize = classic_pcap::kRecordHeaderSize;
  const FrameList list = room.list;
  const size_t capacity = room.capacity;
  // Places are those of the packets' bytes, and so one header past the records'.
  const size_t first = bytes.data - list.base + kHeaderSize;
  const size_t last = first + bytes.size;
  const auto header_at = [&](size_t place) { return list.base + place - kHeaderSize; };
  __m256i previous = _mm256_set1_epi64x(room.last_time);
  __m256i descents = {};
  __m256i wire_bytes = {};
  __m128i longest = {};
  size_t place = first;
  size_t count = list.count;
  for (; count + 4 <= capacity; count += 4) {
    size_t places[5] = {place};
    const auto step = [&](size_t i) {
      // The processor cannot fetch ahead by itself.
      __builtin_prefetch(header_at(places[i]) + 1024);
      __builtin_prefetch(header_at(places[i]) + 1088);
      list.starts[count + i] = static_cast<int32_t>(opaque(places[i]));
      places[i + 1] = opaque(places[i] + kHeaderSize) + load<uint32_t>(header_at(places[i]) + 8);
      return places[i + 1] <= last;
    };
    if (!(step(0) && step(1) && step(2) && step(3))) break;
    place = places[4];
    const auto header = [&](size_t i) { return reinterpret_cast<const __m128i*>(header_at(places[i])); };
    const __m256i even = _mm256_loadu2_m128i(header(2), header(0));
    const __m256i odd = _mm256_loadu2_m128i(header(3), header(1));
    const __m256i stamps = _mm256_unpacklo_epi64(even, odd);
    const __m256i sizes = _mm256_unpackhi_epi64(even, odd);
    const __m256i times = _mm256_mul_epu32(stamps, _mm256_set1_epi64x(kSecond)) +
                          _mm256_mul_epu32(_mm256_srli_epi64(stamps, 32), _mm256_set1_epi64x(tick));
    const __m256i lengths = _mm256_srli_epi64(sizes, 32);
    const __m128i caplens =
        _mm256_castsi256_si128(_mm256_permutevar8x32_epi32(sizes, _mm256_setr_epi32(0, 2, 4, 6, 0, 0, 0, 0)));
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(list.times + count), times);
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(list.lengths + count), lengths);
    _mm_storeu_si128(reinterpret_cast<__m128i*>(list.caplens + count), caplens);
    const __m256i rotated = _mm256_permute4x64_epi64(times, 0x93);
    descents |= _mm256_cmpgt_epi64(_mm256_blend_epi32(rotated, previous, 0x03), times);
    previous = rotated;
    wire_bytes += lengths;
    longest = _mm_max_epu32(longest, _mm_sub_epi32(caplens, _mm_set1_epi32(1)));
  }
  for (const uint32_t each : std::bit_cast<std::array<uint32_t, 4>>(longest)) {
    if (each >= largest) return 0;
  }
  room.list.count = count;
  room.wire_bytes += wire_bytes[0] + wire_bytes[1] + wire_bytes[2] + wire_bytes[3];
  room.signs |= descents[0] | descents[1] | descents[2] | descents[3];
  room.last_time = previous[0];
  return place - first;
}

#else

size_t list_pcap_by_fours(Bytes, uint32_t, int64_t, ListRoom&) { return 0; }

#endif

}  // namespace tq
