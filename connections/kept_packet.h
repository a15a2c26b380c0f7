// A packet that outlives its batch, and packets that carry messages.
#pragma once

#include <optional>
#include <string>

#include "base/arena.h"
#include "base/heap.h"
#include "types/packet.h"

namespace tq {

// The packet that brought some bytes.
struct Carrier {
  const Packet* packet = nullptr;  // null if there is none
  std::optional<Bytes> row;        // as it was saved; nothing for the row that is being added
  int64_t clock = 0;
};

class KeptPacket {
 public:
  explicit KeptPacket(Heap& heap) : row(&heap), bytes_(&heap) {}

  void keep(const Packet& packet, int64_t clock) {
    const Bytes whole{packet.data, size_t{packet.caplen} + packet.annex_size};
    bytes_.clear();
    bytes_.reserve(whole.size + kPacketSlack);
    bytes_.append(whole.text());
    bytes_.append(kPacketSlack, 0);
    packet_ = packet;
    packet_.data = Bytes::of(bytes_).data;
    clock_ = clock;
  }
  bool empty() const { return bytes_.empty(); }
  size_t size() const { return bytes_.size() + row.size(); }
  const Packet& packet() const { return packet_; }
  Carrier carrier() const { return {&packet_, Bytes::of(row), clock_}; }

  std::pmr::string row;

 private:
  std::pmr::string bytes_;  // too long to lie inside the string, so a move leaves them where they are
  Packet packet_;
  int64_t clock_ = 0;
};

Packet copy_packet(const Packet& packet, Arena& arena);

// The packet as `reassembled`, with these messages in its annex, as many of their bytes as fit. `part` is empty, or is
// the part of its payload that it is to stand for. The result may point into `packet`.
Packet with_messages(const Packet& packet, Bytes messages, Bytes part, Arena& arena, uint32_t tag = 0,
                     bool is_decrypted = false);

}  // namespace tq
