// Which bytes of one direction of a TCP connection the capture holds.
#pragma once

#include "base/heap.h"
#include "connections/segment.h"

namespace tq {

// It starts as zeros, and must be cleared.
class Coverage {
 public:
  // The payload bytes seen, each once.
  int64_t seen() const { return seen_; }
  // The bytes that were sent, as later or acknowledged ones show, but were not seen.
  int64_t missed() const { return has_data_ || has_start_ ? std::max<int64_t>(0, high_ - low_ - seen_) : 0; }

  // A segment of this direction, and one of the other.
  void add(const Segment& segment, Heap& heap);
  void acknowledge(uint32_t ack, Heap& heap);
  void clear(Heap& heap);

 private:
  struct Hole {
    int64_t begin;
    int64_t end;
  };
  // Beyond so many, the oldest is taken never to be filled.
  static constexpr size_t kMostHoles = 1024;

  int64_t position_of(uint32_t seq) const { return high_ + static_cast<int32_t>(seq - static_cast<uint32_t>(high_)); }
  void reach(int64_t position, Heap& heap);
  void fill(int64_t begin, int64_t end, Heap& heap);
  void insert_hole(size_t index, Hole hole, Heap& heap);

  // Positions are sequence numbers that do not wrap.
  int64_t low_ = 0;
  int64_t high_ = 0;
  int64_t seen_ = 0;
  Hole* holes_ = nullptr;  // in order
  uint16_t count_ = 0;
  uint16_t capacity_ = 0;
  bool has_start_ = false;  // by a SYN
  bool has_data_ = false;
  bool is_finished_ = false;
};

}  // namespace tq
