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
  void clear(uint64_t number = 0) {
    room = {storage_.data(), storage_.data() + storage_.size(), number};
    skipped = 0;
    flush = false;
  }
  // Makes sure that another packet fits.
  void make_room() {
    if (!room.is_full()) return;
    const size_t count = storage_.size();
    grant_.grow_to((2 * count + 16) * sizeof(Packet));
    storage_.resize(2 * count + 16);
    room.next = storage_.data() + count;
    room.end = storage_.data() + storage_.size();
  }
  std::span<Packet> packets() { return {storage_.data(), room.next}; }

  Block block;
  PacketRoom room;
  // In place of packets: how many the index let the reader pass over, and a time that none of them exceeds.
  uint64_t skipped = 0;
  int64_t skipped_until = 0;
  bool flush = false;  // the input may now pause

 private:
  Grant grant_;
  std::vector<Packet> storage_;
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
