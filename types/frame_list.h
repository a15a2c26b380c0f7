// The short form of a run of plain packets: from one interface, numbered in a row, with no annex. It costs less than
// half as much to write as the packets, which many queries never need.
#pragma once

#include "types/packet.h"

namespace tq {

struct FrameList {
  // Each array can be read this far past `count`.
  static constexpr size_t kSlack = 8;
  // No packet starts farther from `base`.
  static constexpr size_t kFarthestStart = 1 << 28;

  size_t count = 0;
  const uint8_t* base = nullptr;
  const Origin* origin = nullptr;
  uint64_t first_number = 0;
  int32_t* starts = nullptr;
  uint32_t* caplens = nullptr;
  int64_t* lengths = nullptr;
  int64_t* times = nullptr;
  bool is_in_order = false;  // known to be, by time

  void write_packet(size_t i, Packet& packet) const {
    packet.set(base + starts[i], caplens[i], static_cast<uint32_t>(lengths[i]), times[i], origin, first_number + i);
  }
  // From the first frame to the end of the last, for a framer's list, whose frames are in order in one block.
  Bytes bytes() const {
    return count ? Bytes{base + starts[0], size_t{caplens[count - 1]} + (starts[count - 1] - starts[0])} : Bytes();
  }
  FrameList part(size_t begin, size_t size) const {
    return {size,          base,       origin, first_number + begin, starts + begin, caplens + begin, lengths + begin,
            times + begin, is_in_order};
  }
};

}  // namespace tq
