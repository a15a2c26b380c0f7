// A block of input and the packets in it: what a lane holds between two calls.
#pragma once

#include <utility>

#include "base/arena.h"
#include "base/raw_array.h"
#include "capture/bytes/blocks.h"
#include "capture/formats/framer.h"

namespace tq {

class PacketBuffer {
 public:
  explicit PacketBuffer(InputMemory& input_memory)
      : block(input_memory), reservation_(input_memory), kept_reservation_(input_memory) {}

  // Forgets the packets. The next one gets the number after `number`.
  void clear(uint64_t number = 0);
  // Makes sure that another packet fits.
  void make_room() {
    if (room.is_full()) grow(listed_.capacity / 4 * 5 + 16);
  }
  // As Framer::frame(). Plain packets are only listed, for as long as there are no others.
  size_t frame(Framer& framer, Bytes bytes);

  // A copy of a record that is not in the block, with kPacketSlack readable bytes after it. It lasts until clear().
  const uint8_t* keep(Bytes record) {
    if (kept_room_.size() < record.size + kPacketSlack) add_kept_room(record.size + kPacketSlack);
    std::memcpy(kept_room_.data(), record.data, record.size);
    return std::exchange(kept_room_, kept_room_.subspan(record.size)).data();
  }

  size_t count() const { return room.next - storage_.data(); }
  int64_t time_of(size_t i) const { return i < listed_.list.count ? listed_.list.times[i] : storage_.data()[i].ts; }
  // Writes any that are only listed.
  std::span<Packet> packets();
  // The packets in whichever form they are.
  Chunk chunk();
  // Numbers the packets on from `number`, and returns the latest of their times and `time`.
  int64_t renumber(uint64_t number, int64_t time);

  Block block;
  PacketRoom room;
  // In place of packets: how many the index let the reader pass over, and a time that none of them exceeds.
  uint64_t skipped = 0;
  int64_t skipped_until = 0;
  // Where the packets that were passed over, after any that it holds, would have moved the clock.
  int64_t clock_after = Chunk{}.idle_clock;
  bool flush = false;  // the input may now pause

 private:
  void grow(size_t capacity);
  void add_kept_room(size_t size);

  InputReservation reservation_;
  InputReservation kept_reservation_;
  Arena kept_;
  std::span<uint8_t> kept_room_;
  RawArray<Packet> storage_;
  ListRoom listed_;  // of the first packets, which are not yet in `storage_`
  RawArray<int32_t> starts_;
  RawArray<uint32_t> caplens_;
  RawArray<int64_t> lengths_;
  RawArray<int64_t> times_;
};

// A block of a seekable input. Lanes load the blocks that they expect to be wanted before their turn comes.
struct BlockAddress {
  std::shared_ptr<Blocks> blocks;
  uint64_t offset = 0;

  bool operator==(const BlockAddress&) const = default;
  void advance() {
    if (blocks) offset = blocks->end_of_block(offset).value_or(offset);
  }
};

}  // namespace tq
