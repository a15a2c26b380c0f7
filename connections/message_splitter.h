// Cuts the bytes of one direction of a connection, given in order, into messages.
#pragma once

#include <functional>
#include <memory_resource>
#include <string>

#include "protocols/application/messages.h"

namespace tq {

class MessageSplitter {
 public:
  // `after` is how many of the bytes fed so far follow the message.
  using Receiver = std::function<void(Bytes message, size_t after)>;

  explicit MessageSplitter(std::pmr::memory_resource& memory) : partial_(&memory) {}

  // Gives the messages that these bytes complete. Bytes of no known protocol are dropped, and the search starts
  // again with the next call.
  void feed(Bytes bytes, const Packet& segment, const Receiver& receive);
  // Passes over bytes that were not captured. Returns whether that ended a message in progress.
  bool skip(uint64_t count);
  // Whether part of a message is held. A few bytes could be the start of anything, and do not count.
  bool holds_message() const { return partial_.size() >= 5 && mode_ == 0; }

 private:
  MessageExtent measure(Bytes bytes, const Packet& segment);
  // Returns what is left: the start of a message.
  Bytes split(Bytes bytes, const Packet& segment, const Receiver& receive);

  std::pmr::string partial_;
  size_t needed_ = 0;                  // no use measuring again until `partial_` is this long
  size_t open_lines_until_ = 0;        // nor until it is this long, unless an empty line comes
  uint64_t body_ = 0;                  // bytes still to pass over
  MeasureMessage protocol_ = nullptr;  // of the last message
  uint8_t mode_ = 0;
  bool at_body_start_ = false;
};

}  // namespace tq
