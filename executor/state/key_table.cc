#include "executor/state/key_table.h"

#include <memory>

#include "base/cpu.h"
#include "base/error.h"
#include "executor/state/key_guess.h"
#include "types/keep_rows.h"

namespace tq {
namespace {

constexpr size_t kPageBytes = 16 << 10;
constexpr size_t kMostEntries = size_t{1} << 31;
// Enough for a port and its null flag.
constexpr unsigned kMostDirectBits = 17;

}  // namespace

KeyTable::KeyTable(const KeyLayout& layout, size_t payload_size, Heap& heap)
    : layout_(layout),
      heap_(heap),
      entry_size_(std::max<size_t>(8, layout.words() * 8 + round_up(payload_size, 8))),
      page_shift_(layout.words() ? std::bit_width(std::max<size_t>(1, kPageBytes / entry_size_)) - 1 : 0),
      pages_(&heap),
      index_(heap),
      direct_(&heap) {}

size_t KeyTable::growth_for(size_t count) const { return index_.growth_for(size_ + count) + count * entry_size_; }

void KeyTable::reserve(size_t count) {
  if (size_ + count > kMostEntries) throw RunError(heap_.owner() + " has more than 2 billion keys");
  index_.reserve(size_ + count);
}

// A damaged partial state could hold a key that is longer than its type allows.
Entry& KeyTable::direct_place(uint64_t key) { return direct_[key & (direct_.size() - 1)]; }

template <size_t Words>
Entry KeyTable::insert(const uint64_t* key, uint64_t hash) {
  size_t number = numbered_;
  const bool is_used = first_free_ || number < ever_numbered_;
  if (first_free_) {
    number = first_free_ - 1;
    first_free_ = load<uint32_t>(entry_at(number));
    if (first_free_) prefetch(entry_at(first_free_ - 1));
  } else if (numbered_++ == pages_.size() * page_entries()) {
    const size_t size = entry_size_ << page_shift_;
    size_t space = size + kCacheLine - 8;
    void* page = heap_.take_for_good(space);
    pages_.push_back(static_cast<Entry>(std::memset(std::align(kCacheLine, size, page, space), 0, size)));
  }
  auto* entry = reinterpret_cast<uint64_t*>(entry_at(number));
  const size_t words = Words ? Words : layout_.words();
  for (size_t i = 0; i < words; ++i) entry[i] = key[i];
  if (is_used) std::fill(entry + words, entry + entry_size_ / 8, 0);
  if (!Words && layout_.has_blob()) {
    const Bytes blob = layout_.blob(key);
    store(entry + words - 2, std::memcpy(heap_.take(blob.size), blob.data, blob.size));
  }
  index_.add(KeyIndex::tag_of(hash), number);
  if (!direct_.empty()) direct_place(*key) = reinterpret_cast<Entry>(entry);
  ++size_;
  return reinterpret_cast<Entry>(entry);
}

template <size_t Words>
inline bool KeyTable::equal(const uint64_t* key, Entry entry) const {
  const auto* other = reinterpret_cast<const uint64_t*>(entry);
  const size_t words = Words ? Words : layout_.compared_words();
  uint64_t difference = 0;
#pragma GCC unroll 8
  for (size_t i = 0; i < words; ++i) difference |= key[i] ^ other[i];
  return !difference && (Words || !layout_.has_blob() || layout_.blob(key) == layout_.blob(other));
}

// Returns the rows that it leaves unfound.
template <size_t Words>
Rows KeyTable::look_up_at_home(const KeyBatch& keys, Rows rows, Entry* entries, Row* unfound) const {
  const Rows tried = rows.first(rows.size() / KeyGuess::kRowsAtOnce * KeyGuess::kRowsAtOnce);
  const KeyGuess guess{index_.view(), pages_.data(), page_shift_, static_cast<uint32_t>(entry_size_),
                       keys.hashes(), tried};
  uint8_t is_found[kBatchCapacity];
  std::fill(is_found + tried.size(), is_found + rows.size(), 0);
  guess.run<Words != 0>(entries, is_found,
                        [this, words = keys.words(0), stride = layout_.words()](size_t row, Entry entry) {
                          return equal<Words>(words + row * (Words ? Words : stride), entry);
                        });
  const size_t count = keep_flagged(first_rows(rows.size()), is_found, false, unfound);
  for (Row& place : std::span(unfound, count)) place = rows[place];
  return {unfound, count};
}

// A key whose home is full may be in the next bucket, and a new one goes there.
void KeyTable::fetch_displaced(const KeyBatch& keys, Rows rows) const {
  Row displaced[kBatchCapacity];
  const auto has_full_home = [&](size_t row) {
    const KeyIndex::Bucket* home = index_.home(KeyIndex::tag_of(keys.hash(row)));
    const bool is_full = home->free_places() == 0;
    prefetch(home + is_full);
    return is_full;
  };
  for (const Row row : Rows(displaced, keep_rows(rows, displaced, has_full_home))) fetch_entry_of(keys.hash(row));
}

bool KeyTable::has_direct_array(size_t rows) {
  if (!direct_.empty() || layout_.used_bits() > kMostDirectBits) return !direct_.empty();
  const size_t size = size_t{1} << layout_.used_bits();
  const Budget& budget = heap_.budget();
  if ((rows_looked_up_ += rows) < size || budget.used() + 32 * size * sizeof(Entry) > budget.limit() / 4) return false;
  direct_.resize(size);
  for_each([&](Entry entry) { direct_place(load<uint64_t>(entry)) = entry; });
  return true;
}

Rows KeyTable::look_up_directly(const KeyBatch& keys, Rows rows, Entry* entries, Row* unfound) const {
  const auto is_missing = [=, direct = direct_.data(), mask = direct_.size() - 1, words = keys.words(0)](size_t row) {
    return !(entries[row] = direct[words[row] & mask]);
  };
  return {unfound, keep_rows(rows, unfound, is_missing)};
}

template <size_t Words>
size_t KeyTable::look_up_words(const KeyBatch& keys, Rows rows, bool add, Entry* entries, Row* missing) {
  Row unfound[kBatchCapacity];
  if (Words == 1 && has_direct_array(rows.size())) {
    rows = look_up_directly(keys, rows, entries, unfound);
  } else if (size_ > 0 && rows.size() >= KeyGuess::kRowsAtOnce) {
    rows = look_up_at_home<Words>(keys, rows, entries, unfound);
    fetch_displaced(keys, rows);
  }
  size_t missing_count = 0;
  for (const Row row : rows) {
    const uint64_t* key = keys.words(row);
    const auto is_its_entry = [&](size_t number) { return equal<Words>(key, entries[row] = entry_at(number)); };
    if (index_.search(KeyIndex::tag_of(keys.hash(row)), is_its_entry)) continue;
    entries[row] = add ? insert<Words>(key, keys.hash(row)) : nullptr;
    missing[missing_count++] = row;
  }
  return missing_count;
}

size_t KeyTable::look_up(const KeyBatch& keys, Rows rows, bool add, Entry* entries, Row* missing) {
  reserve(add ? rows.size() : 0);
  static constexpr std::array kByWords = {&KeyTable::look_up_words<0>, &KeyTable::look_up_words<1>,
                                          &KeyTable::look_up_words<2>, &KeyTable::look_up_words<3>,
                                          &KeyTable::look_up_words<4>, &KeyTable::look_up_words<5>,
                                          &KeyTable::look_up_words<6>};
  const size_t words = layout_.has_blob() || layout_.words() >= kByWords.size() ? 0 : layout_.words();
  return (this->*kByWords[words])(keys, rows, add, entries, missing);
}

Entry KeyTable::find(const uint64_t* key) const {
  Entry entry = nullptr;
  const auto is_its_entry = [&](size_t number) { return equal<0>(key, entry = entry_at(number)); };
  return size_ && index_.search(KeyIndex::tag_of(layout_.hash(key)), is_its_entry) ? entry : nullptr;
}

void KeyTable::fetch_bucket(const uint64_t* key) const {
  if (size_) prefetch(index_.home(KeyIndex::tag_of(layout_.hash(key))));
}

void KeyTable::fetch_entry(const uint64_t* key) const {
  if (size_) fetch_entry_of(layout_.hash(key));
}

void KeyTable::fetch_entry_of(uint64_t hash) const {
  index_.search(KeyIndex::tag_of(hash), [&](size_t number) {
    prefetch(entry_at(number));
    prefetch(entry_at(number) + entry_size_ - 1);
    return true;
  });
}

Entry KeyTable::add(const uint64_t* key) {
  reserve(1);
  return insert<0>(key, layout_.hash(key));
}

void KeyTable::release_blob(Entry entry) {
  const Bytes blob = layout_.blob(reinterpret_cast<const uint64_t*>(entry));
  heap_.give_back(const_cast<uint8_t*>(blob.data), blob.size);
}

void KeyTable::erase(Entry entry) {
  const uint32_t tag = KeyIndex::tag_of(layout_.hash(reinterpret_cast<const uint64_t*>(entry)));
  const uint32_t number = index_.remove(tag, [&](size_t each) { return entry_at(each) == entry; });
  if (layout_.has_blob()) release_blob(entry);
  if (!direct_.empty()) direct_place(load<uint64_t>(entry)) = nullptr;
  store(entry, std::exchange(first_free_, number + 1));
  has_erased_ = true;
  --size_;
}

void KeyTable::clear() {
  if (layout_.has_blob()) for_each([&](Entry entry) { release_blob(entry); });
  index_.clear();
  std::ranges::fill(direct_, nullptr);
  ever_numbered_ = std::max(ever_numbered_, numbered_);
  size_ = numbered_ = first_free_ = 0;
  has_erased_ = false;
}

}  // namespace tq
