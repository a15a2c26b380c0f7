// The state of each substream in each open window: a key table that also knows which entries belong to a window.
#pragma once

#include "executor/state/key_table.h"

namespace tq {

class Groups {
 public:
  struct Options {
    size_t payload_size = 0;
    bool windowed = false;  // the key's first word is a window's id
    bool ordered = false;   // for_each() must keep the order of arrival, and stay quick, although entries are erased
  };

  Groups(const KeyLayout& layout, const Options& options, Heap& heap);

  KeyTable& table() { return table_; }
  const KeyTable& table() const { return table_; }
  size_t size() const { return table_.size(); }
  // Of the payload within an entry.
  size_t offset() const { return offset_; }

  // As in KeyTable. `keys` may be null if the layout has no words.
  Rows look_up(const KeyBatch* keys, Rows rows, bool add, Entry* entries, Row* missing);
  Entry add(const uint64_t* key);
  void erase(Entry entry);
  void clear();
  // Calls `release` for each, just before. Goes in parts, so as to take little memory when there is little left.
  template <class Predicate, class Release>
  void erase_if(Predicate is_unwanted, Release release) {
    std::vector<Entry> part;
    const size_t most = std::max<size_t>(4096, size() / 8);
    do {
      part.clear();
      for_each([&](Entry entry) {
        if (part.size() < most && is_unwanted(entry)) part.push_back(entry);
      });
      for (const Entry entry : part) {
        release(entry);
        erase(entry);
      }
    } while (part.size() == most);
  }

  // The table in which for_each_in() looks for a window.
  const KeyTable& windows() const { return is_listed_ ? windows_ : table_; }
  // Both go in order of arrival within a window. The visitor may erase the entry that it is given, if the groups are
  // ordered or belong to the one window.
  template <class Visitor>
  void for_each_in(int64_t window, Visitor visitor) {
    const auto key = static_cast<uint64_t>(window);
    const Entry found = windows().find(&key);
    if (found) is_listed_ ? walk(list_in(found), visitor) : visitor(found);
  }
  template <class Visitor>
  void for_each(Visitor visitor) {
    if (!is_listed_) return table_.for_each(visitor);
    if (!windowed_) return walk(all_, visitor);
    windows_.for_each([&](Entry window) { walk(list_in(window), visitor); });
  }

 private:
  // A list's head, and each entry's place in its list.
  struct Links {
    Entry previous = nullptr;  // in a head, the last
    Entry next = nullptr;      // in a head, the first
  };

  Links& links(Entry entry) const { return *reinterpret_cast<Links*>(entry + offset_ - sizeof(Links)); }
  static Links& list_in(Entry window) { return *reinterpret_cast<Links*>(window + 8); }
  template <class Visitor>
  void walk(const Links& list, Visitor& visitor) {
    for (Entry entry = list.next; entry;) visitor(std::exchange(entry, links(entry).next));
  }
  Entry window_of(Entry entry);
  void link(Entry entry);

  bool windowed_;
  bool is_listed_;
  size_t offset_;
  KeyTable table_;
  KeyTable windows_;
  Entry last_window_ = nullptr;
  Links all_;
};

// The layout of keys that are `count` ints, never null.
const KeyLayout& plain_words_layout(size_t count);

}  // namespace tq
