// Keys packed into 64-bit words, so that a table can hash and compare them without knowing their types.
//
// Integers whose range is known share words with the null flags. Strings and lists are serialized into one blob: the
// key then ends with the blob's hash and its Bytes.
#pragma once

#include <utility>

#include "base/hash.h"
#include "plan/expr.h"

namespace tq {

class KeyLayout;

// The packed keys of a batch and their hashes, by row.
class KeyBatch {
 public:
  const uint64_t* words(size_t row) const { return first_ + row * stride_; }
  uint64_t hash(size_t row) const { return hashes_[row]; }
  const uint64_t* hashes() const { return hashes_.data(); }

 private:
  friend class KeyLayout;

  const uint64_t* first_ = nullptr;  // in `words_`, or in the one column whose cells are the keys
  size_t stride_ = 0;
  std::vector<uint64_t> words_;
  std::vector<uint64_t> hashes_;
  Arena arena_;
  std::string blob_;
};

class KeyLayout {
 public:
  struct Key {
    Type type;
    unsigned bits = 64;
    bool nullable = true;
    size_t column = 0;  // in the batches that are encoded
  };

  // A first key that is a 64-bit int and never null is the first word.
  explicit KeyLayout(const std::vector<Key>& keys);

  size_t key_count() const { return parts_.size(); }
  size_t column_of(size_t key) const { return parts_[key].key.column; }
  size_t words() const { return words_; }
  // Those that are equal if the keys are.
  size_t compared_words() const { return words_ - (has_blob_ ? 2 : 0); }
  // How many of the low bits a key of one word can have set; 64 for any other key.
  unsigned used_bits() const { return words_ == 1 && !shared_words_.empty() ? shared_words_[0].second : 64; }
  bool has_blob() const { return has_blob_; }
  Bytes blob(const uint64_t* key) const { return load<Bytes>(key + words_ - 2); }
  uint64_t hash(const uint64_t* key) const { return hash_words(key, compared_words(), seed_); }

  // Whether it gives the same words as `other` for the same values.
  bool packs_as(const KeyLayout& other) const;
  // `out` may borrow from the columns.
  void encode(std::span<const Column> columns, Rows rows, KeyBatch& out) const;
  // Sets row i of `out` to the value of key number `index` in `keys[i]`. It may borrow from the blob and `arena`.
  void decode(size_t index, std::span<uint8_t* const> keys, ColumnBuffer& out, Arena& arena) const;

 private:
  struct Place {
    size_t word = 0;
    unsigned shift = 0;
    bool starts_word = false;  // it is written first, so it need not keep the word's other bits
  };
  struct Part {
    Key key;
    Place value;
    std::optional<Place> null;
  };

  Place place_bits(unsigned bits);
  const uint64_t* cells_as_keys(std::span<const Column> columns, Rows rows) const;
  void encode_words(std::span<const Column> columns, Rows rows, KeyBatch& out) const;
  void encode_shared_word(size_t index, std::span<const Column> columns, Rows rows, uint64_t* words) const;
  void encode_whole_part(const Part& part, const Column& column, Rows rows, uint64_t* words) const;
  void encode_blobs(std::span<const Column> columns, Rows rows, KeyBatch& out) const;

  std::vector<Part> parts_;
  size_t words_ = 0;
  std::vector<std::pair<size_t, unsigned>> shared_words_;  // and the bits used of each
  bool has_blob_ = false;
  uint64_t seed_ = run_seed();
};

}  // namespace tq
