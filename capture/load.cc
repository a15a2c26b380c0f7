#include "capture/load.h"

#include "base/cpu.h"

namespace tq {
namespace {

// With its places in a list, and in the digest that its reader makes.
constexpr size_t kBytesPerPacket = sizeof(Packet) + 20 + 64;

}  // namespace

void Load::clear(uint64_t number) {
  room = {storage_.data(), storage_.data() + storage_.size(), number};
  list_.count = 0;
  skipped = 0;
  flush = false;
}

void Load::grow() {
  const size_t count = storage_.size();
  const size_t capacity = count + count / 2 + 16;
  grant_.grow_to(capacity * kBytesPerPacket);
  storage_.resize(capacity);
  room.next = storage_.data() + count;
  room.end = storage_.data() + capacity;
  const auto grown = [capacity](auto& array) {
    array.resize(capacity + FrameList::kSlack);
    return array.data();
  };
  list_.starts = grown(starts_);
  list_.caplens = grown(caplens_);
  list_.lengths = grown(lengths_);
  list_.times = grown(times_);
}

size_t Load::frame(Framer& framer, Bytes bytes) {
  make_room();
  const size_t before = count();
  if (before == 0) {
    list_.base = bytes.data;
    list_.first_number = room.number + 1;
  }
  const bool may_list = list_.count == before && bytes.size < FrameList::kFarthestStart / 2;
  const size_t size = may_list ? framer.list_plain(bytes, list_, storage_.size()) : 0;
  if (size == 0) return framer.frame(bytes, room);
  room.next += list_.count - before;
  room.number += list_.count - before;
  room.wire_bytes += with_best_vectors([lengths = list_.lengths, before, end = list_.count] {
    uint64_t sum = 0;
#pragma omp simd reduction(+ : sum)
    for (size_t i = before; i < end; ++i) sum += lengths[i];
    return sum;
  });
  return size;
}

std::span<Packet> Load::packets() {
  for (size_t i = 0; i < list_.count; ++i) list_.write_packet(i, storage_[i]);
  list_.count = 0;
  return {storage_.data(), room.next};
}

Chunk Load::chunk() {
  if (list_.count == 0 || list_.count < count()) return {.packets = packets()};
  return {.packets = {storage_.data(), room.next}, .list = &list_};
}

int64_t Load::renumber(uint64_t number, int64_t time) {
  list_.first_number = number + 1;
  for (size_t i = 0; i < list_.count; ++i) time = std::max(time, list_.times[i]);
  for (size_t i = list_.count; i < count(); ++i) {
    time = std::max(time, storage_[i].ts);
    storage_[i].number = number + 1 + i;
  }
  return time;
}

}  // namespace tq
