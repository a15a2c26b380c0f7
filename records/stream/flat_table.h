// A table of a flatbuffer that is not trusted. Whatever is absent or out of bounds reads as its default.
#pragma once

#include "base/bytes.h"

namespace tq {

class FlatTable {
 public:
  FlatTable() = default;
  static FlatTable root_of(Bytes buffer) { return {buffer, read<uint32_t>(buffer, 0)}; }

  explicit operator bool() const { return at_ != 0; }
  template <class T>
  T scalar(size_t field, T otherwise = 0) const {
    const size_t at = place_of(field);
    return at ? read<T>(buffer_, at) : otherwise;
  }
  FlatTable table(size_t field) const { return {buffer_, followed(place_of(field))}; }
  // The elements of a vector, or the bytes of a string.
  Bytes elements(size_t field, size_t width = 1) const {
    const size_t at = followed(place_of(field));
    return at ? buffer_.from(at + 4).first(read<uint32_t>(buffer_, at) * width) : Bytes();
  }
  size_t table_count(size_t field) const { return elements(field, 4).size / 4; }
  FlatTable table_at(size_t field, size_t index) const {
    return {buffer_, followed(followed(place_of(field)) + 4 + 4 * index)};
  }

  template <class T>
  static T read(Bytes bytes, size_t at) {
    return bytes.has(at, sizeof(T)) ? load<T>(bytes.data + at) : T();
  }

 private:
  FlatTable(Bytes buffer, size_t at) : buffer_(buffer), at_(at) {}

  size_t followed(size_t at) const { return at ? at + read<uint32_t>(buffer_, at) : 0; }
  size_t place_of(size_t field) const {
    const size_t directory = at_ - read<int32_t>(buffer_, at_);
    const size_t entry = 4 + 2 * field;
    const size_t offset =
        at_ && entry < read<uint16_t>(buffer_, directory) ? read<uint16_t>(buffer_, directory + entry) : 0;
    return offset ? at_ + offset : 0;
  }

  Bytes buffer_;
  size_t at_ = 0;
};

}  // namespace tq
