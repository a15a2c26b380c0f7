#include "executor/state/key_index.h"

#include <vector>

#include "base/bytes.h"

namespace tq {
namespace {

constexpr size_t kSmallestMappedIndex = 64 << 10;

}  // namespace

KeyIndex::~KeyIndex() {
  if (!block_.empty()) heap_.give_back(block_.data(), block_.size());
}

void KeyIndex::grow(size_t bucket_count) {
  // A large block is mapped, and so aligned and zero already.
  const bool is_mapped = bucket_count * sizeof(Bucket) >= kSmallestMappedIndex;
  const size_t size = (bucket_count + !is_mapped) * sizeof(Bucket);
  const std::span old_block = std::exchange(block_, {static_cast<uint8_t*>(heap_.take(size)), size});
  const auto address = reinterpret_cast<uintptr_t>(block_.data());
  auto* aligned = reinterpret_cast<Bucket*>(block_.data() + (round_up(address, sizeof(Bucket)) - address));
  const std::span old = std::exchange(buckets_, {aligned, bucket_count});
  if (!is_mapped) clear();
  shift_ = 33 - std::bit_width(bucket_count);
  // Asking a bucket for its free places would wait for the store just before, so they are counted.
  std::pmr::vector<uint8_t> used(old.empty() ? 0 : bucket_count, &heap_);
  for (const Bucket& bucket : old) {
    for (unsigned left = bucket.free_places() ^ 0xff; left; left &= left - 1) {
      const uint32_t tag = bucket.tags[std::countr_zero(left)];
      size_t at = tag >> shift_;
      while (used[at] == Bucket::kPlaces) at = after(at);
      const size_t place = used[at]++;
      buckets_[at].tags[place] = tag;
      buckets_[at].numbers[place] = bucket.numbers[std::countr_zero(left)];
    }
  }
  if (!old_block.empty()) heap_.give_back(old_block.data(), old_block.size());
}

void KeyIndex::clear() { std::ranges::fill(buckets_, Bucket{}); }

// A key that had passed the bucket because it was full moves back into it, and so on.
void KeyIndex::vacate(size_t at, size_t place) {
  const size_t mask = buckets_.size() - 1;
  for (size_t later = at; !buckets_[later].free_places();) {
    later = after(later);
    const Bucket& bucket = buckets_[later];
    for (size_t i = 0; i < Bucket::kPlaces; ++i) {
      if (!bucket.tags[i] || ((later - (bucket.tags[i] >> shift_)) & mask) < ((later - at) & mask)) continue;
      buckets_[at].tags[place] = bucket.tags[i];
      buckets_[at].numbers[place] = bucket.numbers[i];
      at = later;
      place = i;
      break;
    }
  }
  buckets_[at].tags[place] = 0;
}

}  // namespace tq
