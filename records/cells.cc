// TableCells, of records/lookup_table.h.
#include "records/lookup_table.h"

namespace tq {

TableCells::TableCells(Type type, size_t count, size_t text_size) : type_(type) {
  cells_.reserve(count * type->width);
  nulls_.reserve(count);
  text_.reserve(text_size);
}

void TableCells::add(const void* cell) {
  Bytes kept;
  if (type_->kind == Kind::String) {
    const auto text = load<Bytes>(cell);
    kept = {&*text_.insert(text_.end(), text.data, text.data + text.size), text.size};
    cell = &kept;
  }
  const auto* bytes = static_cast<const uint8_t*>(cell);
  cells_.insert(cells_.end(), bytes, bytes + type_->width);
  nulls_.push_back(false);
}

void TableCells::add_null() {
  cells_.resize(cells_.size() + type_->width);
  nulls_.push_back(true);
}

Value TableCells::to_list() const {
  if (std::ranges::find(nulls_, true) == nulls_.end()) return Value::of(list_of(type_), List{cells_.data(), size()});
  std::vector<uint8_t> present;
  present.reserve(cells_.size());
  for (size_t row = 0; row < size(); ++row) {
    const auto* bytes = static_cast<const uint8_t*>(cell(row));
    if (!is_null(row)) present.insert(present.end(), bytes, bytes + type_->width);
  }
  return Value::of(list_of(type_), List{present.data(), present.size() / type_->width});
}

}  // namespace tq
