#include "types/digest.h"

#include "base/cpu.h"

namespace tq {

const uint32_t* Digest::gather(const int32_t* at, size_t offset, uint32_t* words) const {
  const uint8_t* from = base + offset;
  for (const int32_t* end = at + padded_count(); at != end; at += kDigestLanes, words += kDigestLanes) {
#pragma GCC unroll 8
    for (size_t i = 0; i < kDigestLanes; ++i) words[i] = opaque(load<uint32_t>(from + at[i]));
  }
  return words - padded_count();
}

const uint32_t* Digest::transport_word(size_t index) const {
  if (gathered_ >> index & 1) return places.transport_words[index];
  gathered_ |= 1 << index;
  return gather(places.transport, 4 * index, places.transport_words[index]);
}

void Digest::complete() const {
  write_packets(first_rows(count));
  for (size_t i = 0; has_headers && i < places.transport_words.size(); ++i) transport_word(i);
}

void Digest::write_packets(Rows rows) const {
  if (!unwritten_) return;
  Packet* const packets = unwritten_;
  const auto write = [packets, list = FrameList(*this), layers = places.layers](size_t i) {
    list.write_packet(i, packets[i]);
    if (layers) packets[i].layers = layers[i];
  };
  if ((written_ += rows.size()) * 2 < count) {
    for (const Row row : rows) write(row);
    return;
  }
  for (size_t i = 0, end = count; i < end; ++i) write(i);
  unwritten_ = nullptr;
}

}  // namespace tq
