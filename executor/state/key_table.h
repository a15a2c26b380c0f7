// A paged hash table from packed keys to fixed-size entries that never move.
//
// An entry is the key's words, then a payload that starts as zero bytes. A batch is looked up with its buckets and
// entries prefetched well ahead, which hides most of the cost of a table that does not fit the caches.
#pragma once

#include "executor/state/key_index.h"
#include "executor/state/key_layout.h"

namespace tq {

using Entry = uint8_t*;

class KeyTable {
 public:
  KeyTable(const KeyLayout& layout, size_t payload_size, Heap& heap);

  size_t size() const { return size_; }
  size_t peak_size() const { return std::max(numbered_, ever_numbered_); }
  size_t entry_size() const { return entry_size_; }
  // What adding `count` keys would take from the heap, and what the table holds that no entry uses.
  size_t growth_for(size_t count) const;
  size_t unused_bytes() const { return (pages_.size() * page_entries() - size_) * entry_size_; }

  // Sets `entries[row]` for each row. A missing key is added if `add`, else gives null. Writes the rows whose keys
  // were missing to `missing`, and returns how many.
  size_t look_up(const KeyBatch& keys, Rows rows, bool add, Entry* entries, Row* missing);
  Entry find(const uint64_t* key) const;
  // The key must be missing.
  Entry add(const uint64_t* key);
  // Its memory stays readable, with all but its first word as it was, until another key takes it. Timers rely on that.
  void erase(Entry entry);
  // Each starts to fetch what find() or erase() will read for a key: the first step, and, some time later, the second.
  void fetch_bucket(const uint64_t* key) const;
  void fetch_entry(const uint64_t* key) const;
  // Keeps the memory.
  void clear();

  // In the order added, if none was erased since the last clear().
  template <class Visitor>
  void for_each(Visitor visitor) const {
    for (size_t number = 0; !has_erased_ && number < size_; ++number) visitor(entry_at(number));
    if (has_erased_) index_.for_each_number([&](size_t number) { visitor(entry_at(number)); });
  }
  Entry entry_at(size_t number) const {
    return pages_[number >> page_shift_] + (number & (page_entries() - 1)) * entry_size_;
  }

 private:
  template <size_t Words>
  size_t look_up_words(const KeyBatch& keys, Rows rows, bool add, Entry* entries, Row* missing);
  template <size_t Words>
  Rows look_up_at_home(const KeyBatch& keys, Rows rows, Entry* entries, Row* unfound) const;
  void fetch_displaced(const KeyBatch& keys, Rows rows) const;
  void fetch_entry_of(uint64_t hash) const;
  Entry& direct_place(uint64_t key);
  bool has_direct_array(size_t rows);
  Rows look_up_directly(const KeyBatch& keys, Rows rows, Entry* entries, Row* unfound) const;
  size_t page_entries() const { return size_t{1} << page_shift_; }
  // `Words` is that of a key with no blob, or 0 for any key.
  template <size_t Words>
  bool equal(const uint64_t* key, Entry entry) const;
  void reserve(size_t count);
  template <size_t Words>
  Entry insert(const uint64_t* key, uint64_t hash);
  void release_blob(Entry entry);

  const KeyLayout& layout_;
  Heap& heap_;
  size_t entry_size_;
  unsigned page_shift_;
  std::pmr::vector<Entry> pages_;
  KeyIndex index_;
  // For short keys, once they have been looked up often enough to pay for it: the entry of each possible key, or null.
  std::pmr::vector<Entry> direct_;
  size_t rows_looked_up_ = 0;
  size_t size_ = 0;
  size_t numbered_ = 0;       // entries ever taken from the pages
  size_t ever_numbered_ = 0;  // the same before any clear(); those beyond are still zero
  uint32_t first_free_ = 0;   // a number plus one; each free entry starts with the next
  bool has_erased_ = false;
};

}  // namespace tq
