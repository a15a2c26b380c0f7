// Kernels that read the fields of declared types in place. Each gives null where the bytes run out.
#pragma once

#include <string>

#include "types/function.h"

namespace tq {

enum class Encoding : uint8_t { Unsigned, Signed, Float, Ipv4, Ipv6, Mac, Bytes, String, Ascii, Extension };

struct WireField {
  static constexpr size_t kLongestHeader = 60;  // of IP and the transports, in bytes

  Encoding encoding = Encoding::Unsigned;
  size_t bit_offset = 0;
  size_t bit_width = 0;  // unused for the three encodings whose size is an argument
  bool little_endian = false;
  Type type = nullptr;  // of the result; a bool is true if any bit is set

  bool is_sized_by_argument() const {
    return encoding == Encoding::Bytes || encoding == Encoding::String || encoding == Encoding::Ascii;
  }
  bool is_integer() const {
    return encoding == Encoding::Unsigned || encoding == Encoding::Signed || encoding == Encoding::Mac;
  }
  // Whether it is an integer within the longest IP or transport header.
  bool fits_header() const { return is_integer() && bit_offset + bit_width <= kLongestHeader * 8; }
  // Such as `u16@2`; different fields have different names. Nothing may read a meaning out of it.
  std::string name() const;
};

// (bytes), or (bytes, size in bytes).
Overload read_wire_field(const WireField& field);
// (packet): a field that fits_header(), read without making the header's bytes first.
Overload read_header_field(const WireField& field, uint8_t layer_flag);
// (packet, flags): whether it has any of these layers.
Overload has_layers(uint8_t layer_flags);
// (bytes, offset): the bytes from there on.
Overload skip_wire_bytes();
// (packet): its captured bytes.
Overload captured_bytes();

}  // namespace tq
