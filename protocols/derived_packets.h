// Makes the packets that a rewriter gives in place of those that were captured.
#pragma once

#include <vector>

#include "base/arena.h"
#include "types/packet.h"

namespace tq {

class DerivedPackets {
 public:
  // Ends the life of the bytes handed out so far.
  void start_batch() { arena_.clear(); }
  // Zero-padded with kPacketSlack.
  uint8_t* allocate(size_t size);
  // The same interface with another link type and no FCS. It lives as long as the process.
  const Origin* relinked(const Origin* origin, uint32_t link_type);
  // The same with no name, secrets or FCS; and the same with times in nanoseconds.
  const Origin* anonymous(const Origin* origin);
  const Origin* in_nanoseconds(const Origin* origin);

 private:
  struct Relinked {
    const Origin* from;
    const Origin* to;
  };
  // One object makes only one kind of change.
  const Origin* changed(const Origin* origin, uint32_t link_type, void (*change)(Origin&));

  Arena arena_;
  std::vector<Relinked> recent_;
};

// A packet with the time and number of `source`, and its layers decoded.
Packet derive_packet(const Packet& source, const Origin* origin, Bytes bytes, size_t wire_length);

}  // namespace tq
