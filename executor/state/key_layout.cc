#include "executor/state/key_layout.h"

#include "types/cell_ops.h"

namespace tq {
namespace {

// A null address is one beside the block that holds IPv4, so that it needs no flag.
constexpr uint64_t kNullAddressKey = Addr::kV4Tag + (uint64_t{1} << 32);

bool is_packed(const KeyLayout::Key& key) {
  return key.type->storage == Storage::Bool || (key.type->storage <= Storage::UInt && key.bits < 64);
}

unsigned packed_bits(const KeyLayout::Key& key) { return key.type->storage == Storage::Bool ? 1 : key.bits; }

template <size_t Words>
void hash_keys(const uint64_t* words, size_t stride, size_t count, uint64_t seed, Rows rows, uint64_t* hashes) {
  for (const Row row : rows) hashes[row] = KeyLayout::hash_words(words + row * stride, Words ? Words : count, seed);
}

// Writes `bits(row)` into one word of each key.
template <class Bits>
void write_bits(uint64_t* word, size_t stride, bool replace, Rows rows, Bits bits) {
  if (replace) {
    for (const Row row : rows) word[row * stride] = bits(row);
  } else {
    for (const Row row : rows) word[row * stride] |= bits(row);
  }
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

void KeyLayout::encode_part(const Part& part, const Column& column, Rows rows, uint64_t* words) const {
  const size_t stride = words_;
  uint64_t* word = words + part.value.word;
  const uint8_t* nulls = column.nulls;
  const uint64_t* cells = column.as<uint64_t>();
  const unsigned shift = part.value.shift;
  const Storage storage = part.key.type->storage;
  if (storage == Storage::Bool) {
    write_bits(word, stride, part.value.starts_word, rows,
               [=, flags = column.as<uint8_t>()](Row row) { return uint64_t{flags[row] | nulls[row] * 2U} << shift; });
  } else if (is_packed(part.key)) {
    const uint64_t scale = uint64_t{1} << shift;
    const uint64_t null_bit = scale << part.key.bits;
    write_bits(word, stride, part.value.starts_word, rows,
               [=](Row row) { return cells[row] * scale | nulls[row] * null_bit; });
  } else if (storage == Storage::Float) {
    // Adding zero turns -0 into 0.
    write_bits(word, stride, true, rows,
               [&](Row row) { return std::bit_cast<uint64_t>(column.as<double>()[row] + 0.0); });
  } else if (storage == Storage::Addr) {
    for (const size_t row : rows) {
      word[row * stride] = cells[2 * row];
      word[row * stride + 1] = cells[2 * row + 1] | nulls[row] * kNullAddressKey;
    }
  } else {
    visit_storage(storage, [&]<class T>(T) {
      for (const Row row : rows) store(word + row * stride, column.as<T>()[row]);
    });
  }
  if (part.null) {
    write_bits(words + part.null->word, stride, part.null->starts_word, rows,
               [=, at = part.null->shift](Row row) { return uint64_t{nulls[row]} << at; });
  }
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

void KeyLayout::encode(std::span<const Column> columns, Rows rows, KeyBatch& out) const {
  if (rows.empty()) return;
  out.stride_ = words_;
  if (out.hashes_.size() <= rows.back()) {
    out.hashes_.resize(std::bit_ceil(rows.back() + 1U));
    out.words_.resize(out.hashes_.size() * words_ + 1);
  }
  for (const Part& part : parts_) {
    if (!part.key.type->borrows()) encode_part(part, columns[part.key.column], rows, out.words_.data());
  }
  if (has_blob_) encode_blobs(columns, rows, out);
  static constexpr std::array kHashers = {hash_keys<0>, hash_keys<1>, hash_keys<2>, hash_keys<3>,
                                          hash_keys<4>, hash_keys<5>, hash_keys<6>};
  const size_t count = compared_words();
  kHashers[count < kHashers.size() ? count : 0](out.words_.data(), words_, count, seed_, rows, out.hashes_.data());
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
