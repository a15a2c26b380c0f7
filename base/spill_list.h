// Blocks of a spill file that are written once, and then read once in the same order. The list of them is mostly in the
// file too, so it takes little memory however small they are.
#pragma once

#include <vector>

#include "base/spill_file.h"

namespace tq {

class SpillList {
 public:
  void append(SpillFile& file, Bytes bytes) {
    last_page_.push_back(file.append(bytes));
    if (last_page_.size() < kPageEntries) return;
    pages_.push_back(file.append({reinterpret_cast<const uint8_t*>(last_page_.data()), kPageEntries * kEntrySize}));
    last_page_.clear();
  }

  // Replaces the contents of `out` by the next block. Returns false at the end.
  bool read(SpillFile& file, std::string& out) {
    const size_t page = read_ / kPageEntries;
    const size_t entry = read_ % kPageEntries;
    if (page == pages_.size() && entry == last_page_.size()) return false;
    if (page < pages_.size()) file.read(pages_[page], out);
    file.read(page < pages_.size() ? load<SpillFile::Block>(&out[entry * kEntrySize]) : last_page_[entry], out);
    ++read_;
    return true;
  }

  size_t memory() const { return (pages_.capacity() + last_page_.capacity()) * kEntrySize; }

 private:
  static constexpr size_t kPageEntries = 64;
  static constexpr size_t kEntrySize = sizeof(SpillFile::Block);

  std::vector<SpillFile::Block> pages_;
  std::vector<SpillFile::Block> last_page_;
  size_t read_ = 0;
};

}  // namespace tq
