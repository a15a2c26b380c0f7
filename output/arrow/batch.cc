#include "output/arrow/batch.h"

#include "base/error.h"
#include "types/cell_ops.h"
#include "types/escape.h"
#include "types/text.h"

namespace tq {
namespace {

void append_bit(std::string& bits, size_t index, bool value) {
  if (index % 8 == 0) bits += '\0';
  bits.back() = static_cast<char>(bits.back() | value << index % 8);
}

}  // namespace

ArrowKind arrow_kind_of(Type type) {
  switch (type->kind) {
    case Kind::Bool: return ArrowKind::Bool;
    case Kind::Int: return ArrowKind::Int;
    case Kind::UInt: return ArrowKind::UInt;
    case Kind::Float: return ArrowKind::Float;
    case Kind::Time: return ArrowKind::Timestamp;
    case Kind::Duration: return ArrowKind::Duration;
    case Kind::Bytes: return ArrowKind::Binary;
    case Kind::List: return ArrowKind::List;
    default: return ArrowKind::Text;
  }
}

ArrowColumn::ArrowColumn(Type type) : type_(type), kind_(arrow_kind_of(type)) {
  if (kind_ == ArrowKind::List) children_.emplace_back(type->element);
}

void ArrowColumn::append(const Column& column, Rows rows) {
  if (kind_ == ArrowKind::Bool || kind_ >= ArrowKind::Text) {
    for (const Row row : rows) append_cell(column.cell(row), column.nulls[row]);
    return;
  }
  values_.resize(values_.size() + rows.size() * sizeof(uint64_t));
  validity_.resize((length_ + rows.size() + 7) / 8);
  for (const Row row : rows) {
    store(&values_[length_ * sizeof(uint64_t)], column.as<uint64_t>()[row]);
    validity_[length_ / 8] = static_cast<char>(validity_[length_ / 8] | !column.nulls[row] << length_ % 8);
    null_count_ += column.nulls[row];
    ++length_;
  }
}

void ArrowColumn::append_cell(const void* cell, bool is_null) {
  append_bit(validity_, length_, !is_null);
  switch (kind_) {
    case ArrowKind::Bool: append_bit(values_, length_, load<bool>(cell)); break;
    case ArrowKind::Binary: values_ += load<Bytes>(cell).text(); break;
    case ArrowKind::Text:
      if (!is_null) append_text_cell(cell);
      break;
    case ArrowKind::List: {
      const auto list = load<List>(cell);
      for (size_t i = 0; i < list.size; ++i) {
        children_[0].append_cell(static_cast<const uint8_t*>(list.data) + i * type_->element->width,
                                 list.is_null(i, type_->element->width));
      }
      break;
    }
    default: values_.append(static_cast<const char*>(cell), sizeof(uint64_t));
  }
  if (kind_ >= ArrowKind::Text) {
    const size_t end = kind_ == ArrowKind::List ? children_[0].length() : values_.size();
    if (end > INT32_MAX) throw RunError("the values of a column are too long for Arrow");
    offsets_.push_back(static_cast<int32_t>(end));
  }
  null_count_ += is_null;
  ++length_;
}

void ArrowColumn::append_text_cell(const void* cell) {
  if (type_->kind == Kind::String) {
    append_as_utf8(load<Bytes>(cell).text(), values_);
  } else {
    append_text(type_, cell, values_);
  }
}

std::vector<std::string_view> ArrowColumn::buffers() const {
  std::vector<std::string_view> buffers = {validity_};
  if (kind_ >= ArrowKind::Text) {
    buffers.emplace_back(reinterpret_cast<const char*>(offsets_.data()), offsets_.size() * sizeof(int32_t));
  }
  if (kind_ != ArrowKind::List) buffers.emplace_back(values_);
  return buffers;
}

size_t ArrowColumn::size_in_bytes() const {
  return validity_.size() + offsets_.size() * sizeof(int32_t) + values_.size() +
         (children_.empty() ? 0 : children_[0].size_in_bytes());
}

ArrowBatch::ArrowBatch(const Schema& schema, size_t memory) : full_size_(memory / 4) {
  for (const Field& field : schema) columns_.emplace_back(field.type);
}

Rows ArrowBatch::append(std::span<const Column> columns, Rows rows) {
  // As text, a cell of a fixed size takes up to three times its width.
  size_t fixed = 0;
  std::vector<const Column*> borrowing;
  for (const Column& column : columns.first(columns_.size())) {
    fixed += column.type->width * (arrow_kind_of(column.type) == ArrowKind::Text ? 3 : 1);
    if (column.type->borrows()) borrowing.push_back(&column);
  }
  while (!rows.empty() && !is_full()) {
    size_t count = 0;
    for (size_t size = size_in_bytes(); count < rows.size() && (count == 0 || size < full_size_); ++count) {
      size += fixed;
      for (const Column* column : borrowing) size += borrowed_size(column->type, column->cell(rows[count]));
    }
    for (size_t i = 0; i < columns_.size(); ++i) columns_[i].append(columns[i], rows.first(count));
    length_ += count;
    rows = rows.subspan(count);
  }
  return rows;
}

size_t ArrowBatch::size_in_bytes() const {
  size_t size = 0;
  for (const ArrowColumn& column : columns_) size += column.size_in_bytes();
  return size;
}

}  // namespace tq
