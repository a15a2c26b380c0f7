#include "types/value.h"

#include "types/cell_ops.h"
#include "types/list_writer.h"

namespace tq {

Value Value::null(Type type) {
  Value value;
  value.type_ = type;
  return value;
}

Value Value::from_cell(Type type, const void* cell) {
  Value value = null(type);
  const size_t width = round_up(type->width, 8);
  value.cell_ = std::make_shared<uint64_t[]>((width + borrowed_size(type, cell)) / 8);
  auto* copy = reinterpret_cast<uint8_t*>(value.cell_.get());
  std::memcpy(copy, cell, type->width);
  copy_borrowed(type, copy, copy + width);
  return value;
}

Value Value::list(Type element, std::span<const Value> elements) {
  Arena arena;
  ListWriter list(elements.size(), element->width, arena);
  for (const Value& each : elements) list.add(each.cell(), each.is_null());
  return of(list_of(element), list.finish());
}

const void* Value::cell() const {
  static constexpr uint64_t kZeros[sizeof(Packet) / 8] = {};
  return cell_ ? cell_.get() : kZeros;
}

bool Value::operator==(const Value& other) const {
  return type_ == other.type_ && is_null() == other.is_null() &&
         (is_null() || compare_cells(type_, cell(), other.cell()) == 0);
}

}  // namespace tq
