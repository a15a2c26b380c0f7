#include "connections/coverage.h"

namespace tq {
namespace {

// No window is larger, so a number that is further ahead is not of this connection.
constexpr int64_t kLargestWindow = 1 << 30;

}  // namespace

void Coverage::add(const Segment& segment, Heap& heap) {
  if (segment.has(Segment::kRst)) return;
  if (!has_start_ && !has_data_) {
    // A keep-alive repeats a byte from before the capture.
    if (!segment.has(Segment::kSyn) && segment.length == 0) return;
    low_ = high_ = segment.data_seq();
    has_start_ = segment.has(Segment::kSyn);
  }
  const int64_t begin = position_of(segment.data_seq());
  const int64_t end = begin + segment.length;
  if (begin - high_ > kLargestWindow || low_ - begin > kLargestWindow) return;
  if (segment.length == 0 && !segment.has(Segment::kFin)) return acknowledge(segment.data_seq(), heap);
  has_data_ |= segment.length > 0;
  if (begin < low_ && !has_start_) {
    insert_hole(0, {begin, low_}, heap);
    low_ = begin;
  }
  if (begin < high_) fill(begin, std::min(end, high_), heap);
  reach(begin, heap);
  seen_ += std::max<int64_t>(0, end - high_);
  high_ = std::max(high_, end);
  is_finished_ |= segment.has(Segment::kFin);
}

// A FIN takes a number too, so one byte more than was seen proves no loss.
void Coverage::acknowledge(uint32_t ack, Heap& heap) {
  const int64_t ahead = position_of(ack) - high_;
  if ((has_start_ || has_data_) && !is_finished_ && ahead > 1 && ahead <= kLargestWindow) reach(high_ + ahead, heap);
}

void Coverage::reach(int64_t position, Heap& heap) {
  if (position <= high_) return;
  if (count_ && holes_[count_ - 1].end == high_) {
    holes_[count_ - 1].end = position;
  } else {
    insert_hole(count_, {high_, position}, heap);
  }
  high_ = position;
}

void Coverage::fill(int64_t begin, int64_t end, Heap& heap) {
  size_t i = std::ranges::upper_bound(holes_, holes_ + count_, begin, {}, &Hole::end) - holes_;
  while (begin < end && i < count_ && holes_[i].begin < end) {
    const Hole hole = holes_[i];
    seen_ += std::min(end, hole.end) - std::max(begin, hole.begin);
    if (hole.begin < begin) {
      holes_[i++].end = begin;
      if (end < hole.end) return insert_hole(i, {end, hole.end}, heap);
    } else if (end < hole.end) {
      holes_[i].begin = end;
    } else {
      std::copy(holes_ + i + 1, holes_ + count_, holes_ + i);
      --count_;
    }
  }
}

void Coverage::insert_hole(size_t index, Hole hole, Heap& heap) {
  if (count_ == kMostHoles) {
    if (index == 0) return;
    std::copy(holes_ + 1, holes_ + index, holes_);
    holes_[index - 1] = hole;
    return;
  }
  if (count_ == capacity_) {
    const auto larger = static_cast<uint16_t>(std::max(2, capacity_ * 2));
    auto* moved = static_cast<Hole*>(heap.take(larger * sizeof(Hole)));
    std::copy_n(holes_, count_, moved);
    if (holes_) heap.give_back(holes_, capacity_ * sizeof(Hole));
    holes_ = moved;
    capacity_ = larger;
  }
  std::copy_backward(holes_ + index, holes_ + count_, holes_ + count_ + 1);
  holes_[index] = hole;
  ++count_;
}

void Coverage::clear(Heap& heap) {
  if (holes_) heap.give_back(holes_, capacity_ * sizeof(Hole));
  *this = {};
}

}  // namespace tq
