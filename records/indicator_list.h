// A list of indicators as people paste it: addresses, nets, domains, URLs, fingerprints and hashes, in any mix.
#pragma once

#include <bitset>
#include <optional>
#include <string>
#include <vector>

#include "types/cells.h"

namespace tq {

class IndicatorList {
 public:
  // Throws RunError if the file cannot be read, and UsageError if it is too large for `memory_left`, off which it takes
  // its size.
  IndicatorList(const std::string& path, size_t& memory_left);

  // Each gives the narrowest entry that matches, as it was written. Text is a URL if it has a slash.
  std::optional<Bytes> find(const Addr& address) const;
  std::optional<Bytes> find(std::string_view text) const;

  bool empty() const { return count_ == 0; }
  // Names the lines that hold no indicator; empty if there are none.
  const std::string& complaint() const { return complaint_; }

 private:
  struct Entry {
    uint64_t hash;
    uint64_t place;
  };

  bool add_line(std::string_view line, std::vector<Entry>& entries);
  bool add_word(std::string_view word, std::vector<Entry>& entries);
  std::optional<Bytes> find_key(std::string_view key) const;

  std::string text_;
  // An open hash table. A slot has the top of its key's hash, and the place of its entry in the text.
  std::vector<uint64_t> slots_;
  std::bitset<129> prefix_lengths_[2];  // of IPv6, and of IPv4
  size_t count_ = 0;
  std::string complaint_;
};

}  // namespace tq
