// What a rewriter holds for each datagram, stream or circuit, until it is whole, idle too long, or squeezed out.
#pragma once

#include <list>
#include <unordered_map>

#include "base/hash.h"
#include "base/heap.h"
#include "base/report.h"

namespace tq {

// A Key has no padding. A Value is made from a Heap&, and its unfinished() says whether giving it up loses a message.
template <class Key, class Value>
class PendingTable {
 public:
  PendingTable(std::string name, int64_t timeout, Heap& heap, size_t allowance, Report& report)
      : name_(std::move(name)), timeout_(timeout), heap_(heap), allowance_(allowance), report_(report) {}

  // Finds or makes an entry, valid until the next call. First gives up those that are idle or in the way.
  Value& touch(const Key& key, int64_t now) {
    while (!by_age_.empty()) {
      // Time may step either way, as between files that were joined.
      const Int128 age = Int128{now} - by_age_.front().touched;
      const bool is_idle = age > timeout_ || age < -timeout_;
      if (!is_idle && heap_.live() <= allowance_ / 2) break;
      if (!is_idle && by_age_.front().value.unfinished()) report_.evicted.add(name_, 1);
      erase(Key(by_age_.front().key));
    }
    const auto [place, is_new] = by_key_.try_emplace(key);
    if (is_new) place->second = by_age_.insert(by_age_.end(), Entry{key, now, Value(heap_)});
    by_age_.splice(by_age_.end(), by_age_, place->second);
    place->second->touched = now;
    return place->second->value;
  }
  Value* find(const Key& key) {
    const auto place = by_key_.find(key);
    return place == by_key_.end() ? nullptr : &place->second->value;
  }
  void erase(const Key& key) {
    const auto place = by_key_.find(key);
    if (place->second->value.unfinished()) ++report_.incomplete_messages;
    by_age_.erase(place->second);
    by_key_.erase(place);
  }
  void clear() {
    while (!by_age_.empty()) erase(Key(by_age_.front().key));
  }

 private:
  static_assert(std::has_unique_object_representations_v<Key>);
  struct Entry {
    Key key;
    int64_t touched;
    Value value;
  };
  struct Hash {
    size_t operator()(const Key& key) const {
      return hash_bytes({reinterpret_cast<const uint8_t*>(&key), sizeof key}, run_seed());
    }
  };

  std::string name_;
  int64_t timeout_;
  Heap& heap_;
  size_t allowance_;  // half is left for the heap's free lists and for the growth of one entry
  Report& report_;
  std::pmr::list<Entry> by_age_{&heap_};
  std::pmr::unordered_map<Key, typename std::pmr::list<Entry>::iterator, Hash> by_key_{&heap_};
};

}  // namespace tq
