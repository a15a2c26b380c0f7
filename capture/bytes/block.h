// A buffer for consecutive bytes of an input, with room in front for the unfinished record of the block before, and
// kPacketSlack readable bytes behind.
#pragma once

#include <memory>

#include "base/bytes.h"
#include "capture/bytes/input_memory.h"

namespace tq {

class Block {
 public:
  explicit Block(InputMemory& input_memory) : reservation_(input_memory) {}

  // Discards the contents, and returns room for `capacity` bytes.
  uint8_t* prepare(size_t capacity);
  // Says that the room now holds `size` bytes, from this offset of the decompressed input.
  void fill(uint64_t offset, size_t size) {
    offset_ = offset;
    size_ = size;
  }
  void prepend(Bytes bytes);
  // Drops whatever lies before an offset of the input.
  void drop_before(uint64_t offset);

  Bytes bytes() const { return {start_, size_}; }
  uint64_t end_offset() const { return offset_ + size_; }

 private:
  struct Free {
    void operator()(uint8_t* storage) const { std::free(storage); }
  };
  using Storage = std::unique_ptr<uint8_t, Free>;

  // Returns the old storage.
  Storage reallocate(size_t capacity);

  InputReservation reservation_;
  Storage storage_;
  size_t capacity_ = 0;
  uint8_t* start_ = nullptr;
  size_t size_ = 0;
  uint64_t offset_ = 0;
};

}  // namespace tq
