#include "executor/state/frame.h"

#include "executor/state/packing.h"
#include "types/cell_ops.h"

namespace tq {
namespace {

// A frame of large values ends early, so that a merge can hold many at once.
constexpr size_t kMostOwnedBytes = 64 << 10;
constexpr size_t kFewestFrameRows = 16;

size_t row_width(const std::vector<Type>& types) {
  size_t width = sizeof(int64_t) + sizeof(uint64_t) + sizeof(Sequence);
  for (const Type type : types) width += type->width + 1;
  return width;
}

// How much of what a cell points to must be copied.
size_t size_outside(Bytes lasting, Type type, const void* cell) {
  const void* data = type->storage == Storage::Packet  ? static_cast<const Packet*>(cell)->data
                     : type->storage == Storage::Bytes ? static_cast<const Bytes*>(cell)->data
                                                       : nullptr;
  const bool lasts = reinterpret_cast<uintptr_t>(data) - reinterpret_cast<uintptr_t>(lasting.data) < lasting.size;
  return lasts ? 0 : borrowed_size(type, cell);
}

template <class T>
void save_array(const T* data, size_t count, std::string& out) {
  pack_cells(data, sizeof(T), count, out);
}

template <class T>
void load_array(Bytes& in, T* data, size_t count) {
  unpack_cells(in, data, sizeof(T), count);
}

}  // namespace

std::vector<Type> types_of(std::span<const Expr> columns) {
  std::vector<Type> types;
  for (const Expr column : columns) types.push_back(column->type);
  return types;
}

void in_small_batches(const Batch& batch, const std::function<void(const Batch&)>& send) {
  std::vector<const Column*> borrowing;
  for (const Column& column : batch.rows.empty() ? std::span<const Column>() : batch.columns) {
    if (column.type->borrows()) borrowing.push_back(&column);
  }
  Batch rest = batch;
  for (size_t count = 0, bytes = 0; !borrowing.empty() && count < rest.rows.size(); ++count) {
    if (bytes > kBatchBytes) {
      send(rest.take_front(count));
      count = bytes = 0;
    }
    const Row row = rest.rows[count];
    for (const Column* column : borrowing)
      bytes += column->nulls[row] ? 0 : borrowed_size(column->type, column->cell(row));
  }
  send(rest);
}

Frame::Frame(const std::vector<Type>& types, size_t bytes)
    : capacity_(std::clamp(bytes / row_width(types), kFewestFrameRows, kBatchCapacity)),
      most_owned_bytes_(std::clamp<size_t>(bytes / 4, 1, kMostOwnedBytes)) {
  clocks.reset(new int64_t[capacity_]);
  ordinals.reset(new uint64_t[capacity_]);
  sequences.reset(new Sequence[capacity_]);
  for (const Type type : types) views_.push_back(columns.emplace_back(type, capacity_).view());
}

bool Frame::is_full() const {
  return size_ == capacity_ || marks_.size() >= capacity_ || owned_bytes_ >= most_owned_bytes_;
}

size_t Frame::memory() const {
  size_t width = row_width({});
  for (const ColumnBuffer& column : columns) width += column.type()->width + 1;
  return width * capacity_ + arena.reserved() + marks_.capacity() * sizeof(Mark);
}

size_t Frame::append(const Batch& batch, Rows rows, Bytes lasting) {
  rows = rows.first(std::min(rows.size(), room()));
  size_t bytes = owned_bytes_;
  for (size_t c = 0; c < columns.size(); ++c) {
    const Column& column = batch.columns[c];
    for (size_t i = 0; column.type->borrows() && i < rows.size(); ++i) {
      if (bytes >= 2 * most_owned_bytes_ && i > 0) rows = rows.first(i);
      if (i < rows.size()) bytes += size_outside(lasting, column.type, column.cell(rows[i]));
    }
  }
  const size_t first = size_;
  for (size_t c = 0; c < columns.size(); ++c) columns[c].gather(batch.columns[c], rows, first);
  for (const Row row : rows) add_row(batch.stamp(row), batch.sequence(row));
  own_bytes(first, lasting);
  return rows.size();
}

void Frame::own_bytes(size_t first_row, Bytes lasting) {
  for (ColumnBuffer& column : columns) {
    for (size_t row = first_row; column.type()->borrows() && row < size_; ++row) {
      if (column.nulls()[row]) continue;
      const size_t size = size_outside(lasting, column.type(), column.cell(row));
      if (size == 0 && !lasting.empty()) continue;
      copy_borrowed(column.type(), column.cell(row), arena.array<uint8_t>(size));
      owned_bytes_ += size;
    }
  }
}

Batch Frame::view() {
  for (size_t c = 0; c < columns.size(); ++c) views_[c] = columns[c].view();
  return {views_, first_rows(size_), marks_, epoch, clocks.get(), ordinals.get(), sequences.get()};
}

void Frame::clear() {
  size_ = 0;
  owned_bytes_ = 0;
  ends_epoch = false;
  marks_.clear();
  arena.clear();
}

void Frame::save(std::string& out) {
  write_varint(size_, out);
  write_varint(marks_.size(), out);
  write_varint(epoch, out);
  write_varint(ends_epoch, out);
  save_array(&watermark, 1, out);
  save_array(marks_.data(), marks_.size(), out);
  save_array(clocks.get(), size_, out);
  save_array(ordinals.get(), size_, out);
  save_array(sequences.get(), size_, out);
  for (ColumnBuffer& column : columns) {
    save_array(column.nulls(), size_, out);
    if (!column.type()->borrows()) pack_cells(column.cell(0), column.type()->width, size_, out);
    for (size_t row = 0; column.type()->borrows() && row < size_; ++row) {
      if (!column.nulls()[row]) write_cell(column.type(), column.cell(row), out);
    }
  }
}

void Frame::load(Bytes in) {
  clear();
  size_ = read_varint(in);
  marks_.resize(read_varint(in));
  epoch = read_varint(in);
  ends_epoch = read_varint(in);
  load_array(in, &watermark, 1);
  load_array(in, marks_.data(), marks_.size());
  load_array(in, clocks.get(), size_);
  load_array(in, ordinals.get(), size_);
  load_array(in, sequences.get(), size_);
  for (ColumnBuffer& column : columns) {
    load_array(in, column.nulls(), size_);
    if (!column.type()->borrows()) unpack_cells(in, column.cell(0), column.type()->width, size_);
    for (size_t row = 0; column.type()->borrows() && row < size_; ++row) {
      if (column.nulls()[row]) {
        column.set_null(row);
      } else {
        read_cell(column.type(), in, column.cell(row), arena);
      }
    }
  }
}

}  // namespace tq
