// A block of input and the packets in it: what a lane holds between two calls.
#pragma once

#include <vector>

#include "capture/bytes/blocks.h"
#include "capture/formats/framer.h"

namespace tq {

class Load {
 public:
  explicit Load(Allowance& allowance) : block(allowance), grant_(allowance) {}

  // Forgets the packets. The next one gets the number after `number`.
  void clear(uint64_t number = 0);
  // Makes sure that another packet fits.
  void make_room() {
    if (room.is_full()) grow();
  }
  // As Framer::frame(). Plain packets are only listed, for as long as there are no others.
  size_t frame(Framer& framer, Bytes bytes);

  size_t count() const { return room.next - storage_.data(); }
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
  bool flush = false;  // the input may now pause

 private:
  void grow();

  Grant grant_;
  std::vector<Packet> storage_;
  ListRoom listed_;  // of the first packets, which are not yet in `storage_`
  std::vector<int32_t> starts_;
  std::vector<uint32_t> caplens_;
  std::vector<int64_t> lengths_;
  std::vector<int64_t> times_;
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
