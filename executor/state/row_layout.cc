#include "executor/state/row_layout.h"

#include "types/cell_ops.h"

namespace tq {

RowLayout::RowLayout(const std::vector<Type>& types) : borrows_(std::ranges::any_of(types, &TypeInfo::borrows)) {
  nulls_ = borrows_ ? sizeof(Bytes) : 0;
  for (const Type type : types) {
    parts_.push_back({type, nulls_});
    nulls_ += type->width;
  }
  size_ = round_up(nulls_ + types.size(), 8);
}

void RowLayout::store(std::span<const Column> columns, size_t row, uint8_t* to, Heap& heap) const {
  for (size_t c = 0; c < parts_.size(); ++c) {
    const auto [type, offset] = parts_[c];
    if (type->width == 8) {
      std::memcpy(to + offset, columns[c].as<uint64_t>() + row, 8);
    } else {
      std::memcpy(to + offset, columns[c].cell(row), type->width);
    }
    to[nulls_ + c] = columns[c].nulls[row];
  }
  if (borrows_) own_borrowed(to, heap);
}

void RowLayout::save(const uint8_t* stored, std::string& out) const {
  out += Bytes{stored, size_}.text();
  for (size_t c = 0; c < parts_.size(); ++c) {
    if (parts_[c].type->borrows() && !is_null(stored, c)) write_cell(parts_[c].type, cell(stored, c), out);
  }
}

void RowLayout::restore(Bytes& in, uint8_t* to, Heap& heap) const {
  std::memcpy(to, read_bytes(in, size_).data, size_);
  if (!borrows_) return;
  Arena arena;
  for (size_t c = 0; c < parts_.size(); ++c) {
    if (parts_[c].type->borrows() && !is_null(to, c)) read_cell(parts_[c].type, in, to + parts_[c].offset, arena);
  }
  own_borrowed(to, heap);
}

void RowLayout::own_borrowed(uint8_t* to, Heap& heap) const {
  size_t borrowed = 0;
  for (size_t c = 0; c < parts_.size(); ++c) {
    if (parts_[c].type->borrows() && !is_null(to, c)) borrowed += borrowed_size(parts_[c].type, cell(to, c));
  }
  auto* block = static_cast<uint8_t*>(heap.take(borrowed));
  tq::store(to, Bytes{block, borrowed});
  for (size_t c = 0; c < parts_.size(); ++c) {
    if (!to[nulls_ + c]) block = copy_borrowed(parts_[c].type, to + parts_[c].offset, block);
  }
}

void RowLayout::release(uint8_t* stored, Heap& heap) const {
  if (!borrows_) return;
  const auto block = tq::load<Bytes>(stored);
  heap.give_back(const_cast<uint8_t*>(block.data), block.size);
}

uint8_t* RowLayout::make(std::span<const Column> columns, size_t row, Heap& heap) const {
  auto* stored = static_cast<uint8_t*>(heap.take(size_));
  store(columns, row, stored, heap);
  return stored;
}

void RowLayout::destroy(uint8_t* stored, Heap& heap) const {
  release(stored, heap);
  heap.give_back(stored, size_);
}

void RowLayout::load(std::span<uint8_t* const> stored, size_t offset, std::span<ColumnBuffer> columns,
                     size_t first) const {
  for (size_t c = 0; c < std::min(parts_.size(), columns.size()); ++c) {
    visit_storage(parts_[c].type->storage, [&]<class T>(T) {
      T* cells = columns[c].as<T>() + first;
      uint8_t* nulls = columns[c].nulls() + first;
      const size_t cell = offset + parts_[c].offset;
      const size_t flag = offset + nulls_ + c;
      for (size_t i = 0; i < stored.size(); ++i) {
        cells[i] = stored[i] ? tq::load<T>(stored[i] + cell) : T{};
        nulls[i] = stored[i] ? stored[i][flag] : 1;
      }
    });
  }
}

}  // namespace tq
