// What a rewriter holds for each datagram, stream or circuit, until it is whole, idle too long, or squeezed out.
#pragma once

#include "base/cpu.h"
#include "base/report.h"
#include "base/slot_table.h"

namespace tq {

// A Key is whole words with no padding. A Value is made from a Heap&, holds no memory but the heap's, and its
// unfinished() says whether giving it up loses a message.
template <class Key, class Value>
class PendingTable {
 public:
  PendingTable(std::string name, int64_t timeout, Heap& heap, size_t allowance, Report& report)
      : name_(std::move(name)), timeout_(timeout), heap_(heap), allowance_(allowance), report_(report) {}
  PendingTable(const PendingTable&) = delete;
  PendingTable& operator=(const PendingTable&) = delete;

  // Finds or makes an entry, valid until the next call. First gives up those that are idle or in the way.
  Value& touch(const Key& key, int64_t now) {
    while (oldest()) {
      // Time may step either way, as between files that were joined.
      const Int128 age = Int128{now} - oldest()->touched;
      const bool is_idle = age > timeout_ || age < -timeout_;
      if (!is_idle && heap_.live() <= allowance_ / 2) break;
      if (!is_idle && oldest()->value.unfinished()) report_.evicted.add(name_, 1);
      erase(*oldest());
    }
    Entry* entry = find_entry(key);
    if (entry) {
      unlink(*entry);
    } else {
      entry = new (heap_.take(sizeof(Entry))) Entry{{}, key, now, Value(heap_)};
      store(&by_key_.claim(hash_of(key), heap_, [](uint64_t) { return false; }).value, entry);
    }
    entry->touched = now;
    entry->older = ends_.older;
    entry->newer = &ends_;
    ends_.older = ends_.older->newer = entry;
    return entry->value;
  }
  Value* find(const Key& key) {
    Entry* entry = find_entry(key);
    return entry ? &entry->value : nullptr;
  }
  void erase(const Key& key) { erase(*find_entry(key)); }
  // Gives up every entry. Their memory goes with the heap.
  void finish() {
    for (const SlotTable::Slot& slot : by_key_.slots()) {
      if (slot.value && entry_at(slot.value)->value.unfinished()) ++report_.incomplete_messages;
    }
    by_key_.clear(heap_);
    ends_ = {&ends_, &ends_};
  }

  uint64_t hash_of(const Key& key) const {
    const auto words = std::bit_cast<std::array<uint64_t, sizeof key / 8>>(key);
    return hash_words(words.data(), words.size(), seed_);
  }
  // Each starts to fetch what touch() will read for a key: the first step, and, some time later, the second.
  void fetch_slot(uint64_t hash) const { prefetch(by_key_.home(hash)); }
  void fetch_entry(uint64_t hash) const {
    const SlotTable::Slot* slot = by_key_.find(hash, [](uint64_t) { return true; });
    for (size_t at = 0; slot && at < sizeof(Entry); at += 64)
      prefetch(reinterpret_cast<char*>(entry_at(slot->value)) + at);
  }

 private:
  static_assert(std::has_unique_object_representations_v<Key>);
  // A ring in order of age.
  struct Links {
    Links* older = nullptr;
    Links* newer = nullptr;
  };
  struct Entry : Links {
    Key key;
    int64_t touched;
    Value value;
  };

  static Entry* entry_at(uint64_t address) { return std::bit_cast<Entry*>(address); }
  Entry* oldest() { return ends_.newer == &ends_ ? nullptr : static_cast<Entry*>(ends_.newer); }
  Entry* find_entry(const Key& key) const {
    const SlotTable::Slot* slot = by_key_.find(hash_of(key), [&](uint64_t each) { return entry_at(each)->key == key; });
    return slot ? entry_at(slot->value) : nullptr;
  }
  static void unlink(Links& entry) {
    entry.older->newer = entry.newer;
    entry.newer->older = entry.older;
  }
  void erase(Entry& entry) {
    if (entry.value.unfinished()) ++report_.incomplete_messages;
    by_key_.erase(hash_of(entry.key), std::bit_cast<uint64_t>(&entry));
    unlink(entry);
    entry.~Entry();
    heap_.give_back(&entry, sizeof(Entry));
  }

  std::string name_;
  int64_t timeout_;
  Heap& heap_;
  size_t allowance_;  // half is left for the heap's free lists and for the growth of one entry
  Report& report_;
  uint64_t seed_ = run_seed();
  Links ends_{&ends_, &ends_};
  SlotTable by_key_{};
};

}  // namespace tq
