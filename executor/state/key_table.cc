#include "executor/state/key_table.h"

#include "base/error.h"

namespace tq {
namespace {

constexpr uint64_t kTagMask = ~uint64_t{0} << 32;
constexpr size_t kPageBytes = 16 << 10;
constexpr size_t kMostEntries = size_t{1} << 31;
// Below this many slots, the index and the entries are assumed to be in the caches.
constexpr size_t kSlotsWorthPrefetching = 8192;

}  // namespace

KeyTable::KeyTable(const KeyLayout& layout, size_t payload_size, Heap& heap)
    : layout_(layout),
      heap_(heap),
      entry_size_(std::max<size_t>(8, layout.words() * 8 + round_up(payload_size, 8))),
      page_shift_(layout.words() ? std::bit_width(std::max<size_t>(1, kPageBytes / entry_size_)) - 1 : 0),
      pages_(&heap),
      slots_(&heap) {}

size_t KeyTable::slots_needed(size_t count) const {
  const size_t total = size_ + count;
  return total * 8 <= slots_.size() * 5 ? slots_.size() : std::bit_ceil(std::max<size_t>(16, total * 8 / 5 + 1));
}

size_t KeyTable::growth_for(size_t count) const {
  const size_t slots = slots_needed(count);
  return (slots == slots_.size() ? 0 : slots * 8) + count * entry_size_;
}

void KeyTable::reserve(size_t count) {
  const size_t slot_count = slots_needed(count);
  if (slot_count == slots_.size()) return;
  if (size_ + count > kMostEntries) throw RunError(heap_.owner() + " has more than 2 billion keys");
  std::pmr::vector<uint64_t> old(slot_count, &heap_);
  old.swap(slots_);
  slot_shift_ = 65 - std::bit_width(slot_count);
  for (const uint64_t slot : old) {
    if (!slot) continue;
    size_t i = slot >> slot_shift_;
    while (slots_[i]) i = (i + 1) & (slot_count - 1);
    slots_[i] = slot;
  }
}

Entry KeyTable::insert(const uint64_t* key, uint64_t hash, size_t slot) {
  size_t number = numbered_;
  if (first_free_) {
    number = first_free_ - 1;
    first_free_ = load<uint32_t>(entry_at(number));
  } else if (numbered_++ == pages_.size() * page_entries()) {
    pages_.push_back(static_cast<Entry>(heap_.take_for_good(entry_size_ << page_shift_)));
  }
  auto* entry = reinterpret_cast<uint64_t*>(entry_at(number));
  const size_t words = layout_.words();
  std::copy_n(key, words, entry);
  std::fill(entry + words, entry + entry_size_ / 8, 0);
  if (layout_.has_blob()) {
    const Bytes blob = layout_.blob(key);
    store(entry + words - 2, std::memcpy(heap_.take(blob.size), blob.data, blob.size));
  }
  slots_[slot] = (hash & kTagMask) | (number + 1);
  ++size_;
  return reinterpret_cast<Entry>(entry);
}

bool KeyTable::equal(const uint64_t* key, Entry entry) const {
  const auto* other = reinterpret_cast<const uint64_t*>(entry);
  uint64_t difference = 0;
  for (size_t i = 0; i < layout_.compared_words(); ++i) difference |= key[i] ^ other[i];
  return !difference && (!layout_.has_blob() || layout_.blob(key) == layout_.blob(other));
}

template <size_t Words>
size_t KeyTable::look_up_words(const KeyBatch& keys, Rows rows, bool add, Entry* entries, Row* missing) {
  constexpr size_t kSlotsAhead = 32;
  constexpr size_t kEntriesAhead = 16;
  const uint64_t* hashes = keys.hashes();
  const uint64_t* slots = slots_.data();
  const size_t mask = slots_.size() - 1;
  const unsigned shift = slot_shift_;
  const size_t last_byte = entry_size_ - 1;
  const size_t count = rows.size();
  const bool prefetch = mask >= kSlotsWorthPrefetching && size_ > 0;
  const auto same = [&](const uint64_t* key, Entry entry) {
    if constexpr (Words == 0) return equal(key, entry);
    uint64_t difference = 0;
    for (size_t i = 0; i < Words; ++i) difference |= key[i] ^ load<uint64_t>(entry + 8 * i);
    return difference == 0;
  };
  for (size_t k = 0; prefetch && k < std::min(count, kSlotsAhead); ++k)
    __builtin_prefetch(slots + (hashes[rows[k]] >> shift));
  size_t missing_count = 0;
  for (size_t k = 0; k < count; ++k) {
    if (prefetch && k + kSlotsAhead < count) __builtin_prefetch(slots + (hashes[rows[k + kSlotsAhead]] >> shift));
    if (prefetch && k + kEntriesAhead < count) {
      // Most keys are in one of their first two slots. Neither choice is a branch.
      const uint64_t hash = hashes[rows[k + kEntriesAhead]];
      const size_t home = hash >> shift;
      const uint64_t slot = slots[(home + ((slots[home] ^ hash) >> 32 != 0)) & mask];
      const uint32_t number =
          (static_cast<uint32_t>(slot) - 1) & -static_cast<uint32_t>((slot ^ hash) >> 32 == 0 && slot);
      const Entry entry = entry_at(number);
      __builtin_prefetch(entry);
      __builtin_prefetch(entry + last_byte);
    }
    const Row row = rows[k];
    const uint64_t hash = hashes[row];
    const uint64_t* key = keys.words(row);
    for (size_t i = hash >> shift;; i = (i + 1) & mask) {
      const uint64_t slot = slots[i];
      if (!slot) {
        entries[row] = add ? insert(key, hash, i) : nullptr;
        missing[missing_count++] = row;
        break;
      }
      if ((slot ^ hash) >> 32 == 0 && same(key, entries[row] = entry_of(slot))) break;
    }
  }
  return missing_count;
}

size_t KeyTable::look_up(const KeyBatch& keys, Rows rows, bool add, Entry* entries, Row* missing) {
  reserve(add ? rows.size() : 1);
  static constexpr std::array kByWords = {&KeyTable::look_up_words<0>, &KeyTable::look_up_words<1>,
                                          &KeyTable::look_up_words<2>, &KeyTable::look_up_words<3>,
                                          &KeyTable::look_up_words<4>, &KeyTable::look_up_words<5>};
  const size_t words = layout_.has_blob() || layout_.words() >= kByWords.size() ? 0 : layout_.words();
  return (this->*kByWords[words])(keys, rows, add, entries, missing);
}

Entry KeyTable::find(const uint64_t* key) const {
  if (!size_) return nullptr;
  const uint64_t hash = layout_.hash(key);
  for (size_t i = hash >> slot_shift_; slots_[i]; i = (i + 1) & (slots_.size() - 1)) {
    if ((slots_[i] ^ hash) >> 32 == 0 && equal(key, entry_of(slots_[i]))) return entry_of(slots_[i]);
  }
  return nullptr;
}

Entry KeyTable::add(const uint64_t* key) {
  reserve(1);
  const uint64_t hash = layout_.hash(key);
  size_t i = hash >> slot_shift_;
  while (slots_[i]) i = (i + 1) & (slots_.size() - 1);
  return insert(key, hash, i);
}

void KeyTable::release_blob(Entry entry) {
  const Bytes blob = layout_.blob(reinterpret_cast<const uint64_t*>(entry));
  heap_.give_back(const_cast<uint8_t*>(blob.data), blob.size);
}

void KeyTable::erase(Entry entry) {
  const size_t mask = slots_.size() - 1;
  const uint64_t hash = layout_.hash(reinterpret_cast<const uint64_t*>(entry));
  size_t hole = hash >> slot_shift_;
  while ((slots_[hole] ^ hash) >> 32 != 0 || entry_of(slots_[hole]) != entry) hole = (hole + 1) & mask;
  if (layout_.has_blob()) release_blob(entry);
  store(entry, std::exchange(first_free_, static_cast<uint32_t>(slots_[hole])));
  // Later slots of the run move back, unless that would put them before their home.
  for (size_t i = (hole + 1) & mask; slots_[i]; i = (i + 1) & mask) {
    if (((i - (slots_[i] >> slot_shift_)) & mask) >= ((i - hole) & mask)) slots_[std::exchange(hole, i)] = slots_[i];
  }
  slots_[hole] = 0;
  has_erased_ = true;
  --size_;
}

void KeyTable::clear() {
  if (layout_.has_blob()) for_each([&](Entry entry) { release_blob(entry); });
  std::ranges::fill(slots_, 0);
  size_ = numbered_ = first_free_ = 0;
  has_erased_ = false;
}

}  // namespace tq
