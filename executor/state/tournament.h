// The least of a fixed number of keys, as they change one at a time. Of equal keys, the first wins.
#pragma once

#include <bit>
#include <vector>

namespace tq {

template <class Key>
class Tournament {
 public:
  // `greatest` is no less than any key that is set. All start as that.
  Tournament(size_t count, const Key& greatest) : keys_(std::bit_ceil(count), greatest), winners_(2 * keys_.size()) {
    for (size_t i = 0; i < keys_.size(); ++i) winners_[keys_.size() + i] = i;
    for (size_t match = keys_.size() - 1; match > 0; --match) winners_[match] = winners_[2 * match];
  }

  size_t winner() const { return winners_[1]; }
  const Key& least() const { return keys_[winner()]; }

  void set(size_t index, const Key& key) {
    keys_[index] = key;
    for (size_t place = keys_.size() + index; place > 1; place /= 2) {
      const size_t* pair = &winners_[place & ~size_t{1}];
      winners_[place / 2] = pair[keys_[pair[1]] < keys_[pair[0]]];
    }
  }

 private:
  std::vector<Key> keys_;
  std::vector<size_t> winners_;  // of each match; the matches 2m and 2m + 1 lead to m
};

}  // namespace tq
