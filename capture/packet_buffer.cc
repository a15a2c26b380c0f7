#include "capture/packet_buffer.h"

#include <utility>

namespace tq {
namespace {

constexpr size_t kUsualSmallestRecord = 76;
// With its places in a list, and in the digest that its reader makes.
constexpr size_t kBytesPerPacket = sizeof(Packet) + 24 + 68;

}  // namespace

void PacketBuffer::clear(uint64_t number) {
  room = {storage_.data(), storage_.data() + listed_.capacity, number};
  listed_.list.count = 0;
  skipped = 0;
  clock_after = Chunk{}.idle_clock;
  flush = false;
  if (std::exchange(kept_room_, {}).data()) kept_.clear();
}

void PacketBuffer::add_kept_room(size_t size) {
  size = std::max<size_t>(size, 16 << 10);
  kept_room_ = {kept_.array<uint8_t>(size), size};
  kept_reservation_.grow_to(kept_.reserved());
}

void PacketBuffer::grow(size_t capacity) {
  const size_t used = count();
  reservation_.grow_to(capacity * kBytesPerPacket);
  room.next = storage_.resize(capacity) + used;
  room.end = storage_.data() + capacity;
  listed_.capacity = capacity;
  listed_.list.starts = starts_.resize(capacity + FrameList::kSlack);
  listed_.list.caplens = caplens_.resize(capacity + FrameList::kSlack);
  listed_.list.lengths = lengths_.resize(capacity + FrameList::kSlack);
  listed_.list.times = times_.resize(capacity + FrameList::kSlack);
}

size_t PacketBuffer::frame(Framer& framer, Bytes bytes) {
  if (listed_.capacity == 0) grow(std::min(bytes.size, kBlockSize) / kUsualSmallestRecord + 16);
  make_room();
  const size_t before = count();
  FrameList& list = listed_.list;
  if (before == 0) {
    list.base = bytes.data;
    list.first_number = room.number + 1;
    listed_.last_time = listed_.signs = 0;
  }
  const bool may_list = list.count == before && bytes.size < FrameList::kFarthestStart / 2;
  const size_t size = may_list ? framer.list_plain(bytes, listed_) : 0;
  if (size == 0) return framer.frame(bytes, room);
  framer.wanted = 0;
  list.is_in_order = listed_.signs >= 0;
  room.next += list.count - before;
  room.number += list.count - before;
  room.wire_bytes += std::exchange(listed_.wire_bytes, 0);
  return size;
}

std::span<Packet> PacketBuffer::packets() {
  for (size_t i = 0; i < listed_.list.count; ++i) listed_.list.write_packet(i, storage_.data()[i]);
  listed_.list.count = 0;
  return {storage_.data(), room.next};
}

Chunk PacketBuffer::chunk() {
  if (listed_.list.count == 0 || listed_.list.count < count()) return {.packets = packets()};
  return {.packets = {storage_.data(), room.next}, .list = &listed_.list};
}

int64_t PacketBuffer::renumber(uint64_t number, int64_t time) {
  listed_.list.first_number = number + 1;
  for (size_t i = 0; i < count(); ++i) time = std::max(time, time_of(i));
  for (size_t i = listed_.list.count; i < count(); ++i) storage_.data()[i].number = number + 1 + i;
  return time;
}

}  // namespace tq
