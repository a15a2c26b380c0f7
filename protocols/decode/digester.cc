#include "protocols/decode/digester.h"

#include <algorithm>

#include "base/cpu.h"
#include "protocols/decode/framing.h"
#include "protocols/decode/layers.h"
#include "protocols/decode/vector_decode.h"

namespace tq {
namespace {

// Packets are decoded so many at a time: few enough that the unusual ones are still in the cache for the walker.
constexpr size_t kDecodedAtOnce = 256;
// Those of a digest whose cells are four bytes.
constexpr size_t kWordArrays = 11;

// Lists packets that have been written. Returns whether they are near enough to one another, and of one link type.
bool list_packets(std::span<const Packet> packets, bool decodes, FrameList& list) {
  const FrameList out = list;
  for (size_t i = 0; i < packets.size(); ++i) {
    out.times[i] = packets[i].ts;
    out.lengths[i] = packets[i].len;
  }
  if (!decodes) return false;
  const auto lowest = reinterpret_cast<uintptr_t>(list.base = packets[0].data) - FrameList::kFarthestStart;
  const uint32_t link_type = (list.origin = packets[0].origin)->link_type;
  uintptr_t misfits = 0;
  for (size_t i = 0; i < packets.size(); ++i) {
    const uintptr_t place = reinterpret_cast<uintptr_t>(packets[i].data) - lowest;
    out.starts[i] = static_cast<int32_t>(place - FrameList::kFarthestStart);
    out.caplens[i] = packets[i].caplen;
    misfits |=
        (place | packets[i].caplen) / (2 * FrameList::kFarthestStart) | (packets[i].origin->link_type ^ link_type);
  }
  return misfits == 0;
}

// Returns whether the packet's length fits the digest.
bool place_by_walking(Packet& packet, const Digest& digest, size_t i) {
  decode_by_walking(packet);
  const auto place = [&](uint32_t offset) {
    return digest.starts[i] + static_cast<int32_t>(std::min(offset, packet.caplen));
  };
  const int64_t length = ip_length(packet);
  digest.places.layers[i] = packet.layers;
  digest.places.kinds[i] = packet.layers.flags | packet.layers.proto << 8;
  digest.places.network[i] = place(packet.layers.network);
  digest.places.transport[i] = place(packet.layers.transport);
  digest.places.end[i] = place(through_ip(packet).size);
  digest.places.ip_lengths[i] = static_cast<int32_t>(length);
  return length < static_cast<int64_t>(FrameList::kFarthestStart);
}

// Returns whether the places hold. The layers always do.
bool place_headers(std::span<Packet> packets, const Digest& digest) {
  bool holds = true;
  const auto walk = [&](size_t i) {
    if (digest.has_unwritten_packets()) digest.write_packet(i, packets[i]);
    holds &= place_by_walking(packets[i], digest, i);
  };
  size_t done = 0;
  for (size_t count = 0; (count = std::min(kDecodedAtOnce, digest.count - done) / 8 * 8); done += count) {
    std::array<uint8_t, kDecodedAtOnce / 8> unusual{};
    place_common_headers(digest.FrameList::part(done, count), digest.places.from(done), unusual.data());
    for (size_t first = 0; first < count; first += 64) {
      for (auto left = load<uint64_t>(&unusual[first / 8]); left; left &= left - 1)
        walk(done + first + std::countr_zero(left));
    }
  }
  for (size_t i = done; i < digest.count; ++i) walk(i);
  for (int32_t* places : {digest.places.network, digest.places.transport, digest.places.end, digest.places.ip_lengths})
    std::fill_n(places + digest.count, kDigestLanes, 0);
  return holds;
}

}  // namespace

Digest Digester::with_own_arrays(size_t count) {
  if (capacity_ < count + kDigestLanes) {
    // An odd number of cache lines keeps the arrays from competing for the same sets.
    capacity_ = round_up(count + count / 4 + kDigestLanes, 32) + 16;
    times_.resize(capacity_);
    lengths_.resize(capacity_);
    layers_.resize(capacity_);
    words_.resize(kWordArrays * capacity_);
  }
  size_t taken = 0;
  const auto ints = [&] { return words_.data() + taken++ * capacity_; };
  const auto naturals = [&] { return reinterpret_cast<uint32_t*>(ints()); };
  Digest digest{
      {.count = count, .starts = ints(), .caplens = naturals(), .lengths = lengths_.data(), .times = times_.data()},
      {layers_.data(), naturals(), ints(), ints(), ints(), ints()},
      false,
      nullptr};
  std::ranges::generate(digest.places.transport_words, naturals);
  return digest;
}

Digest Digester::digest(std::span<Packet> packets, const FrameList* list, bool decodes) {
  const Digest blank = with_own_arrays(packets.size());
  if (packets.empty()) return blank;
  FrameList frames = list ? *list : FrameList(blank);
  Packet* const unwritten = list ? packets.data() : nullptr;
  bool by_vector = decodes && may_use_avx2();
  if (!list) by_vector = list_packets(packets, by_vector, frames);
  if (by_vector && (frames.origin->link_type == kLinkEthernet || find_shortcut(frames.origin->link_type))) {
    Digest digest(frames, blank.places, false, unwritten);
    digest.has_headers = place_headers(packets, digest);
    for (size_t i = 0; !list && i < packets.size(); ++i) packets[i].layers = digest.places.layers[i];
    return digest;
  }
  if (!decodes) return {frames, {}, false, unwritten};
  for (size_t i = 0; list && i < packets.size(); ++i) list->write_packet(i, packets[i]);
  decode_layers(packets);
  return {frames, {}, false, nullptr};
}

}  // namespace tq
