#include "base/arena.h"

namespace tq {

constexpr size_t kFirstArenaBlock = 1024;
constexpr size_t kLargestKeptArenaBlock = 256 << 10;

void Arena::grow(size_t size) {
  left_ = std::max(size + 8, std::clamp(reserved_, kFirstArenaBlock, kLargestKeptArenaBlock));
  next_ = blocks_.emplace_back(new uint8_t[left_]).get();
  poison(next_, left_);
  reserved_ += left_;
}

void Arena::clear() {
  if (blocks_.size() == 1 && reserved_ <= kLargestKeptArenaBlock) {
    next_ = blocks_[0].get();
    left_ = reserved_;
    poison(next_, left_);
  } else if (!blocks_.empty()) {
    // One block of the size that this batch needed serves the next.
    const size_t size = std::min(reserved_, kLargestKeptArenaBlock) - 8;
    blocks_.clear();
    reserved_ = 0;
    grow(size);
  }
}

}  // namespace tq
