#include "executor/state/key_layout.h"

#include "base/cpu.h"
#include "types/cell_ops.h"

namespace tq {
namespace {

// A null address is one beside the block that holds IPv4, so that it needs no flag.
constexpr uint64_t kNullAddressKey = Addr::kV4Tag + (uint64_t{1} << 32);

bool is_packed(const KeyLayout::Key& key) {
  return key.type->storage == Storage::Bool || (key.type->storage <= Storage::UInt && key.bits < 64);
}

unsigned packed_bits(const KeyLayout::Key& key) { return key.type->storage == Storage::Bool ? 1 : key.bits; }

// Calls `body(row)` for each row, and for those between if they are few, so that the loop can be vectorized.
template <class Body>
void for_rows_or_span(Rows rows, Body body) {
  with_best_vectors([=] {
    if (is_dense(rows)) {
      const size_t end = rows.back() + size_t{1};
#pragma omp simd
      for (size_t row = rows.front(); row < end; ++row) body(row);
    } else {
      for (const size_t row : rows) body(row);
    }
  });
}

template <size_t Words>
void hash_keys(const uint64_t* words, size_t stride, size_t count, uint64_t seed, Rows rows, uint64_t* hashes) {
  const auto hash = [=](size_t row) {
    hashes[row] = hash_words(words + row * (Words ? Words : stride), Words ? Words : count, seed);
  };
  if (rows.size() * 8 < (rows.back() + size_t{1} - rows.front()) * 7) {
    for (const size_t row : rows) hash(row);
    return;
  }
#pragma GCC unroll 4
  for (size_t row = rows.front(), end = rows.back() + size_t{1}; row < end; ++row) hash(row);
}

// Copies a cell of `Words` words for each row.
template <size_t Words>
void scatter_words(const uint64_t* cells, Rows rows, uint64_t* word, size_t stride) {
#pragma GCC unroll 4
  for (const size_t row : rows) std::memcpy(word + row * stride, cells + row * Words, Words * 8);
}

// Sets, or adds to, the bits of a word that several parts share.
template <class Bits>
void write_bits(uint64_t* word, bool replace, Rows rows, Bits bits) {
  if (replace) return for_rows_or_span(rows, [=](size_t row) { word[row] = bits(row); });
  for_rows_or_span(rows, [=](size_t row) { word[row] |= bits(row); });
}

}  // namespace

KeyLayout::Place KeyLayout::place_bits(unsigned bits) {
  for (auto& [word, used] : shared_words_) {
    if (used + bits <= 64) return {word, std::exchange(used, used + bits)};
  }
  shared_words_.emplace_back(words_, bits);
  return {words_++, 0, true};
}

KeyLayout::KeyLayout(const std::vector<Key>& keys) {
  for (const Key& key : keys) {
    Part& part = parts_.emplace_back(Part{key});
    const Storage storage = key.type->storage;
    if (key.type->borrows()) {
      has_blob_ = true;
    } else if (is_packed(key)) {
      // Its null flag is the bit above it.
      part.value = place_bits(packed_bits(key) + 1);
    } else {
      part.value = {std::exchange(words_, words_ + key.type->width / 8)};
      // No flow is all zero, as a null is.
      if (key.nullable && storage != Storage::Addr && storage != Storage::Flow) part.null = place_bits(1);
    }
  }
  if (has_blob_) words_ += 3;
}

// The parts are joined in a flat array, where vector instructions can do it, and then copied to the keys.
void KeyLayout::encode_shared_word(size_t index, std::span<const Column> columns, Rows rows, uint64_t* words) const {
  uint64_t flat[kBatchCapacity];
  uint64_t* word = words_ == 1 ? words : flat;
  for (const Part& part : parts_) {
    const Column& column = columns[part.key.column];
    const uint8_t* nulls = column.nulls;
    const uint64_t shift = part.value.shift;
    if (part.null && part.null->word == index) {
      write_bits(word, part.null->starts_word, rows,
                 [=, at = uint64_t{part.null->shift}](size_t row) { return uint64_t{nulls[row]} << at; });
    } else if (!is_packed(part.key) || part.value.word != index) {
      continue;
    } else if (part.key.type->storage == Storage::Bool) {
      write_bits(word, part.value.starts_word, rows, [=, flags = column.as<uint8_t>()](size_t row) {
        return uint64_t{flags[row] | nulls[row] * 2U} << shift;
      });
    } else {
      write_bits(word, part.value.starts_word, rows,
                 [=, cells = column.as<uint64_t>(), bits = uint64_t{part.key.bits}](size_t row) {
                   return (cells[row] | uint64_t{nulls[row]} << bits) << shift;
                 });
    }
  }
  if (words_ > 1) scatter_words<1>(flat, rows, words + index, words_);
}

void KeyLayout::encode_whole_part(const Part& part, const Column& column, Rows rows, uint64_t* words) const {
  const size_t stride = words_;
  uint64_t* word = words + part.value.word;
  const Storage storage = part.key.type->storage;
  if (storage == Storage::Float) {
    // Adding zero turns -0 into 0.
    for (const size_t row : rows) store(word + row * stride, column.as<double>()[row] + 0.0);
    return;
  }
  visit_storage(storage, [&]<class T>(T) { scatter_words<sizeof(T) / 8>(column.as<uint64_t>(), rows, word, stride); });
  if (storage != Storage::Addr || !column.may_be_null()) return;
  const uint8_t* end = column.nulls + rows.back() + 1;
  for (const uint8_t* at = column.nulls + rows.front();
       (at = static_cast<const uint8_t*>(std::memchr(at, 1, end - at)));)
    word[(at++ - column.nulls) * stride + 1] = kNullAddressKey;
}

void KeyLayout::encode_blobs(std::span<const Column> columns, Rows rows, KeyBatch& out) const {
  out.arena_.clear();
  for (const size_t row : rows) {
    out.blob_.clear();
    for (const Part& part : parts_) {
      if (!part.key.type->borrows()) continue;
      const Column& column = columns[part.key.column];
      out.blob_ += static_cast<char>(column.nulls[row]);
      if (!column.nulls[row]) write_cell(part.key.type, column.cell(row), out.blob_);
    }
    const Bytes blob = out.arena_.copy(out.blob_);
    uint64_t* end = &out.words_[row * words_] + words_;
    end[-3] = hash_bytes(blob, seed_);
    store(end - 2, blob);
  }
}

// Null unless the key is one column's cell as it stands.
const uint64_t* KeyLayout::cells_as_keys(std::span<const Column> columns, Rows rows) const {
  const Key& key = parts_[0].key;
  const Column& column = columns[key.column];
  const Storage storage = key.type->storage;
  if (parts_.size() > 1 || parts_[0].null || has_blob_ || is_packed(key) || storage == Storage::Float) return nullptr;
  const bool has_null_address = storage == Storage::Addr && column.may_be_null() &&
                                std::memchr(column.nulls + rows.front(), 1, rows.back() + 1U - rows.front()) &&
                                std::ranges::any_of(rows, [&](Row row) { return column.nulls[row]; });
  return has_null_address ? nullptr : column.as<uint64_t>();
}

void KeyLayout::encode_words(std::span<const Column> columns, Rows rows, KeyBatch& out) const {
  out.words_.resize(out.hashes_.size() * words_ + 1);
  out.first_ = out.words_.data();
  for (const Part& part : parts_) {
    if (!part.key.type->borrows() && !is_packed(part.key))
      encode_whole_part(part, columns[part.key.column], rows, out.words_.data());
  }
  for (const auto& [index, bits] : shared_words_) encode_shared_word(index, columns, rows, out.words_.data());
  if (has_blob_) encode_blobs(columns, rows, out);
}

bool KeyLayout::packs_as(const KeyLayout& other) const {
  const auto form = [](const Part& part) { return std::tuple(part.key.type, part.key.bits, part.key.nullable); };
  return std::ranges::equal(parts_, other.parts_, {}, form, form);
}

void KeyLayout::encode(std::span<const Column> columns, Rows rows, KeyBatch& out) const {
  if (rows.empty()) return;
  out.stride_ = words_;
  if (out.hashes_.size() <= rows.back()) out.hashes_.resize(std::bit_ceil(rows.back() + 1U));
  out.first_ = parts_.empty() ? nullptr : cells_as_keys(columns, rows);
  if (!out.first_) encode_words(columns, rows, out);
  static constexpr std::array kHashers = {hash_keys<0>, hash_keys<1>, hash_keys<2>, hash_keys<3>,
                                          hash_keys<4>, hash_keys<5>, hash_keys<6>};
  const size_t count = compared_words();
  kHashers[count < kHashers.size() && !has_blob_ ? count : 0](out.first_, words_, count, seed_, rows,
                                                              out.hashes_.data());
}

void KeyLayout::decode(size_t index, std::span<uint8_t* const> keys, ColumnBuffer& out, Arena& arena) const {
  const Part& part = parts_[index];
  const Type type = part.key.type;
  for (size_t i = 0; i < keys.size(); ++i) {
    const auto* key = reinterpret_cast<const uint64_t*>(keys[i]);
    const uint64_t* word = key + part.value.word;
    bool is_null = part.null && (key[part.null->word] >> part.null->shift & 1);
    if (type->borrows()) {
      Bytes rest = blob(key);
      for (const Part& each : std::span(parts_).first(index + 1)) {
        if (!each.key.type->borrows()) continue;
        is_null = read_bytes(rest, 1)[0];
        // Strings and lists have cells of one size, so an earlier one can be read into this place.
        if (!is_null) read_cell(each.key.type, rest, out.cell(i), arena);
      }
    } else if (is_packed(part.key)) {
      const unsigned bits = packed_bits(part.key);
      const uint64_t value = *word >> part.value.shift & ((uint64_t{1} << bits) - 1);
      is_null = *word >> part.value.shift >> bits & 1;
      type->storage == Storage::Bool ? out.set(i, value != 0) : out.set(i, value);
    } else if (type->storage == Storage::Addr) {
      out.set(i, Addr{word[0], word[1]});
      is_null = word[0] == 0 && word[1] == kNullAddressKey;
    } else {
      std::memcpy(out.cell(i), word, type->width);
      is_null |= type->storage == Storage::Flow && load<Flow>(word) == Flow();
    }
    out.nulls()[i] = 0;
    if (is_null) out.set_null(i);
  }
}

}  // namespace tq
