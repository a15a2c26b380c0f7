// Bytes that come in pieces, in any order, each with its offset.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "base/bytes.h"
#include "base/heap.h"

namespace tq {

class PartialMessage {
 public:
  static constexpr size_t kLargest = 64 << 10;

  explicit PartialMessage(Heap& heap) : bytes_(&heap), has_(&heap) {}

  // What lies beyond kLargest is left out. Where pieces overlap, the first to come wins.
  void add(size_t offset, Bytes piece) {
    if (offset >= kLargest) return;
    piece = piece.first(kLargest - offset);
    if (offset == whole_ && whole_ == bytes_.size()) {
      bytes_ += piece.text();
      whole_ = bytes_.size();
      return;
    }
    bytes_.resize(std::max(bytes_.size(), offset + piece.size));
    has_.resize(bytes_.size());
    for (size_t at = std::max(offset, whole_); at < offset + piece.size; ++at) {
      if (!std::exchange(has_[at], 1)) bytes_[at] = static_cast<char>(piece[at - offset]);
    }
    while (whole_ < has_.size() && has_[whole_]) ++whole_;
  }

  // Up to the first byte that is missing.
  Bytes start() const { return Bytes::of(bytes_).first(whole_); }
  // Up to the last that is there.
  size_t extent() const { return bytes_.size(); }
  void clear() {
    bytes_.clear();
    has_.clear();
    whole_ = 0;
  }

 private:
  std::pmr::string bytes_;
  std::pmr::vector<uint8_t> has_;  // for the bytes from `whole_` on
  size_t whole_ = 0;
};

}  // namespace tq
