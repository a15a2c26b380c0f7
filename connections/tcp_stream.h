// One direction of a TCP connection: puts its segments in order, and each byte once.
#pragma once

#include <map>
#include <set>

#include "base/heap.h"
#include "connections/message_splitter.h"

namespace tq {

class TcpStream {
 public:
  explicit TcpStream(Heap& heap) : splitter_(heap), early_(&heap), given_(&heap) {}

  // Takes a segment whose first byte has the number `seq`, and appends the messages that it completes.
  void add(uint32_t seq, const Payload& payload, const Packet& segment, std::string& messages, Report& report);
  // A SYN says that the data starts at `seq`. Returns false if the stream is of another connection.
  bool start_at(uint32_t seq);
  // The peer has everything before `seq`, so what the capture lacks of that will not be sent again.
  void acknowledge(uint32_t seq) {
    if (started_) acknowledged_ = std::max(acknowledged_, position_of(seq));
  }
  bool unfinished() const { return splitter_.holds_message(); }

 private:
  // A segment that came before those ahead of it.
  struct Early {
    std::pmr::string captured;
    int64_t length;
  };

  int64_t position_of(uint32_t seq) const {
    return next_ + static_cast<int32_t>(seq - first_seq_ - static_cast<uint32_t>(next_));
  }
  void consume(int64_t position, const Payload& payload, const Packet& segment, std::string& messages, Report& report);
  void hold(int64_t position, const Payload& payload, const Packet& segment, std::string& messages);
  void drain(bool over_gaps, const Packet& segment, std::string& messages, Report& report);

  MessageSplitter splitter_;
  std::pmr::map<int64_t, Early> early_;
  std::pmr::set<int64_t> given_;  // where the messages end that early segments have given
  size_t early_bytes_ = 0;
  // Positions count bytes from `first_seq_`.
  int64_t next_ = 0;
  int64_t acknowledged_ = 0;
  uint32_t first_seq_ = 0;
  bool started_ = false;
};

}  // namespace tq
