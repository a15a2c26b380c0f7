// Where live packets come from: an interface, one of the rings that share an interface, or a socket.
#pragma once

#include "capture/packet_buffer.h"

namespace tq {

// The packets that a lane has taken from the feeds, and what keeps their bytes in place.
struct LivePackets {
  static constexpr size_t kMost = kBlockSize / 32;
  static constexpr size_t kMostBlocks = 2;

  explicit LivePackets(InputMemory& memory) : buffer(memory) {}

  PacketBuffer buffer;
  std::span<uint8_t> space;                   // what copies have left of the buffer's block
  std::vector<std::shared_ptr<void>> blocks;  // of rings; each goes back to the kernel with its last owner
};

class Feed {
 public:
  virtual ~Feed() = default;

  const Origin& origin() const { return origin_; }
  // Readable when packets wait; negative once it is gone.
  virtual int descriptor() const = 0;
  // Whether its descriptor is readable although no packet waits, so that it is of no use to poll it.
  virtual bool is_falsely_ready() const { return false; }

  // The oldest packet not yet taken, or null if the kernel has handed over no more.
  const Packet* peek() { return has_packet_ || (has_packet_ = receive()) ? &packet_ : nullptr; }
  // Takes the packet that peek() gave, and perhaps those after it that are no later than `until`. Returns false if
  // `taken` has no room for more.
  virtual bool take(int64_t until, LivePackets& taken);

  // Adds new drops to the report, and returns how many there were.
  virtual uint64_t count_drops() = 0;
  // Warns when an interface goes down or comes back.
  virtual void check_link() {}
  virtual bool is_gone() const { return false; }

 protected:
  explicit Feed(Origin origin) : origin_(std::move(origin)) {}
  // Fills in `packet_`, if there is one.
  virtual bool receive() = 0;

  Origin origin_;
  Packet packet_;
  bool has_packet_ = false;
};

}  // namespace tq
