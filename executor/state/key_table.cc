#include "executor/state/key_table.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "base/error.h"
#include "types/keep_rows.h"

namespace tq {
namespace {

constexpr uint64_t kTagMask = ~uint64_t{0} << 32;
constexpr size_t kPageBytes = 16 << 10;
constexpr size_t kMostEntries = size_t{1} << 31;
constexpr size_t kSlotsAhead = 24;
constexpr size_t kSlotsCompared = 4;

// The entry number, plus one, of the first of the four `slots` that has this hash; else 0.
uint32_t guess_entry(const uint64_t* slots, uint64_t hash) {
#ifdef __SSE2__
  const __m128 low = _mm_loadu_ps(reinterpret_cast<const float*>(slots));
  const __m128 high = _mm_loadu_ps(reinterpret_cast<const float*>(slots + 2));
  const __m128i tags = _mm_castps_si128(_mm_shuffle_ps(low, high, 0xdd));
  const __m128i same = _mm_cmpeq_epi32(tags, _mm_set1_epi32(static_cast<int>(hash >> 32)));
  const int first = __builtin_ctz(_mm_movemask_ps(_mm_castsi128_ps(same)) | 8);
#else
  int first = kSlotsCompared - 1;
  for (int i = first - 1; i >= 0; --i) first = (slots[i] ^ hash) >> 32 ? first : i;
#endif
  return static_cast<uint32_t>(slots[first]) & -static_cast<uint32_t>((slots[first] ^ hash) >> 32 == 0);
}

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
  return total * 8 <= mask_ * 5 ? mask_ + 1 : std::bit_ceil(std::max<size_t>(16, total * 8 / 5 + 2));
}

size_t KeyTable::growth_for(size_t count) const {
  const size_t slots = slots_needed(count);
  return (slots == mask_ + 1 ? 0 : slots * 8) + count * entry_size_;
}

void KeyTable::reserve(size_t count) {
  const size_t slot_count = slots_needed(count);
  if (slot_count == mask_ + 1) return;
  if (size_ + count > kMostEntries) throw RunError(heap_.owner() + " has more than 2 billion keys");
  std::pmr::vector<uint64_t> old(slot_count + kSlotsCompared - 1, &heap_);
  old.swap(slots_);
  mask_ = slot_count - 1;
  slot_shift_ = 65 - std::bit_width(slot_count);
  for (const uint64_t slot : old) {
    if (!slot) continue;
    size_t i = slot >> slot_shift_;
    while (slots_[i]) i = (i + 1) & mask_;
    slots_[i] = slot;
  }
}

template <size_t Words>
Entry KeyTable::insert(const uint64_t* key, uint64_t hash, size_t slot) {
  size_t number = numbered_;
  const bool is_used = first_free_ || number < ever_numbered_;
  if (first_free_) {
    number = first_free_ - 1;
    first_free_ = load<uint32_t>(entry_at(number));
  } else if (numbered_++ == pages_.size() * page_entries()) {
    const size_t size = entry_size_ << page_shift_;
    pages_.push_back(static_cast<Entry>(std::memset(heap_.take_for_good(size), 0, size)));
  }
  auto* entry = reinterpret_cast<uint64_t*>(entry_at(number));
  const size_t words = Words ? Words : layout_.words();
  for (size_t i = 0; i < words; ++i) entry[i] = key[i];
  if (is_used) std::fill(entry + words, entry + entry_size_ / 8, 0);
  if (!Words && layout_.has_blob()) {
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

// Most keys are present, in one of the four slots from their home. Two passes find those with no branch that depends
// on the data, and the first fetches what the second will read. The other rows then probe one by one.
template <size_t Words>
size_t KeyTable::look_up_words(const KeyBatch& keys, Rows rows, bool add, Entry* entries, Row* missing) {
  const uint64_t* hashes = keys.hashes();
  const uint64_t* key_words = keys.words(0);
  const size_t stride = Words ? Words : layout_.words();
  const uint64_t* slots = slots_.data();
  const unsigned shift = slot_shift_;
  const auto differs = [&](Row row, Entry entry) {
    if constexpr (Words == 0) return !equal(key_words + row * stride, entry);
    uint64_t difference = 0;
#pragma GCC unroll 8
    for (size_t i = 0; i < Words; ++i) difference |= key_words[row * stride + i] ^ load<uint64_t>(entry + 8 * i);
    return difference != 0;
  };

  std::array<Row, kBatchCapacity> unfound;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  if (size_ > 0 && Words > 0) {
    std::array<bool, kBatchCapacity> has_no_guess;  // NOLINT(cppcoreguidelines-pro-type-member-init)
    const Entry* pages = pages_.data();
    const unsigned page_shift = page_shift_;
    const size_t in_page = page_entries() - 1;
    const size_t entry_size = entry_size_;
    for (size_t k = 0; k < std::min(rows.size(), kSlotsAhead); ++k)
      __builtin_prefetch(slots + (hashes[rows[k]] >> shift));
    for (size_t k = 0; k < rows.size(); ++k) {
      const uint64_t* ahead = slots + (hashes[rows[std::min(k + kSlotsAhead, rows.size() - 1)]] >> shift);
      __builtin_prefetch(ahead);
      __builtin_prefetch(ahead + kSlotsCompared - 1);
      const uint64_t hash = hashes[rows[k]];
      const uint32_t guess = guess_entry(slots + (hash >> shift), hash);
      const size_t number = guess - (guess != 0);
      has_no_guess[rows[k]] = guess == 0;
      const Entry entry = entries[rows[k]] = pages[number >> page_shift] + (number & in_page) * entry_size;
      __builtin_prefetch(entry);
      __builtin_prefetch(entry + entry_size - 1);
    }
    rows = {unfound.data(), keep_rows(rows, unfound.data(), [&](Row row) {
              return static_cast<bool>(has_no_guess[row] | differs(row, entries[row]));
            })};
  }

  size_t missing_count = 0;
  for (const Row row : rows) {
    const uint64_t hash = hashes[row];
    for (size_t i = hash >> shift;; i = (i + 1) & mask_) {
      if (!slots[i]) {
        entries[row] = add ? insert<Words>(key_words + row * stride, hash, i) : nullptr;
        missing[missing_count++] = row;
        break;
      }
      if ((slots[i] ^ hash) >> 32 == 0 && !differs(row, entries[row] = entry_of(slots[i]))) break;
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
  for (size_t i = hash >> slot_shift_; slots_[i]; i = (i + 1) & mask_) {
    if ((slots_[i] ^ hash) >> 32 == 0 && equal(key, entry_of(slots_[i]))) return entry_of(slots_[i]);
  }
  return nullptr;
}

Entry KeyTable::add(const uint64_t* key) {
  reserve(1);
  const uint64_t hash = layout_.hash(key);
  size_t i = hash >> slot_shift_;
  while (slots_[i]) i = (i + 1) & mask_;
  return insert<0>(key, hash, i);
}

void KeyTable::release_blob(Entry entry) {
  const Bytes blob = layout_.blob(reinterpret_cast<const uint64_t*>(entry));
  heap_.give_back(const_cast<uint8_t*>(blob.data), blob.size);
}

void KeyTable::erase(Entry entry) {
  const size_t mask = mask_;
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
  ever_numbered_ = std::max(ever_numbered_, numbered_);
  size_ = numbered_ = first_free_ = 0;
  has_erased_ = false;
}

}  // namespace tq
