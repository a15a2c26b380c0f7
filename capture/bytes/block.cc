#include "capture/bytes/block.h"

#include "types/packet.h"

namespace tq {
namespace {

constexpr size_t kBlockHeadroom = 4096;
// The kernel copies fastest to an aligned address.
constexpr size_t kBlockAlignment = 64;

}  // namespace

Block::Storage Block::reallocate(size_t capacity) {
  capacity = round_up(capacity, kBlockAlignment);
  reservation_.grow_to(capacity + kPacketSlack);
  Storage storage(static_cast<uint8_t*>(std::aligned_alloc(kBlockAlignment, capacity + kPacketSlack)));
  if (!storage) throw std::bad_alloc();
  capacity_ = capacity;
  return std::exchange(storage_, std::move(storage));
}

uint8_t* Block::prepare(size_t capacity) {
  const size_t wanted = std::min(kBlockHeadroom, capacity) + capacity;
  if (capacity_ < wanted) reallocate(wanted);
  size_ = 0;
  start_ = storage_.get() + (capacity_ - capacity) / kBlockAlignment * kBlockAlignment;
  return start_;
}

void Block::prepend(Bytes bytes) {
  if (bytes.empty()) return;
  if (static_cast<size_t>(start_ - storage_.get()) < bytes.size) {
    const Storage old = reallocate(std::max(capacity_, std::bit_ceil(bytes.size) + size_));
    start_ = static_cast<uint8_t*>(std::memcpy(storage_.get() + capacity_ - size_, start_, size_));
  }
  start_ -= bytes.size;
  size_ += bytes.size;
  offset_ -= bytes.size;
  std::memcpy(start_, bytes.data, bytes.size);
}

void Block::drop_before(uint64_t offset) {
  if (offset <= offset_) return;
  const size_t count = std::min<uint64_t>(offset - offset_, size_);
  start_ += count;
  size_ -= count;
  offset_ += count;
}

}  // namespace tq
