#include "capture/live/feed.h"

namespace tq {

// A packet is copied, since the next one takes its place.
bool Feed::take(int64_t /*until*/, LivePackets& taken) {
  PacketBuffer& buffer = taken.buffer;
  if (!taken.space.data()) {
    const size_t size = std::max<size_t>(packet_.caplen, kBlockSize);
    taken.space = {buffer.block.prepare(size), size};
  }
  if (packet_.caplen > taken.space.size() || buffer.count() >= LivePackets::kMost) return false;
  std::memcpy(taken.space.data(), packet_.data, packet_.caplen);
  buffer.make_room();
  buffer.room.add(taken.space.data(), packet_.caplen, packet_.len, packet_.ts, packet_.origin);
  taken.space = taken.space.subspan(packet_.caplen);
  has_packet_ = false;
  return true;
}

}  // namespace tq
