// Where live packets come from: an interface, or a socket.
#pragma once

#include "types/packet.h"

namespace tq {

class Feed {
 public:
  virtual ~Feed() = default;

  const Origin& origin() const { return origin_; }
  // Readable when packets wait; negative once it is gone.
  virtual int descriptor() const = 0;

  // The oldest packet not yet taken, or null if the kernel has handed over no more. It stays valid until take().
  const Packet* peek() { return has_packet_ || (has_packet_ = receive()) ? &packet_ : nullptr; }
  void take() { has_packet_ = false; }

  // Adds new drops to the report, and returns how many there were.
  virtual uint64_t count_drops() = 0;
  // Warns when an interface goes down or comes back.
  virtual void check_link() {}
  bool is_gone() const { return is_gone_; }

 protected:
  explicit Feed(Origin origin) : origin_(std::move(origin)) {}
  // Fills in `packet_`, if there is one.
  virtual bool receive() = 0;

  Origin origin_;
  Packet packet_;
  bool is_gone_ = false;

 private:
  bool has_packet_ = false;
};

}  // namespace tq
