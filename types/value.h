// One constant that owns its bytes: a literal, a parameter or a table's cell. Cheap to copy. Not for per-record use.
#pragma once

#include <memory>
#include <span>

#include "types/type.h"

namespace tq {

class Value {
 public:
  static Value null(Type type);
  static Value from_cell(Type type, const void* cell);
  template <class T>
  static Value of(Type type, const T& cell) {
    return from_cell(type, &cell);
  }
  static Value boolean(bool value) { return of(type_of(Kind::Bool), value); }
  static Value integer(int64_t value) { return of(type_of(Kind::Int), value); }
  static Value string(std::string_view text) { return of(type_of(Kind::String), Bytes::of(text)); }
  // The elements have the type `element`; null ones are left out.
  static Value list(Type element, std::span<const Value> elements);

  Type type() const { return type_; }
  bool is_null() const { return !cell_; }
  // All zero bytes if null.
  const void* cell() const;
  template <class T>
  T as() const {
    return load<T>(cell());
  }

  bool operator==(const Value& other) const;

 private:
  Type type_ = type_of(Kind::Null);
  std::shared_ptr<uint64_t[]> cell_;
};

}  // namespace tq
