// The C++ forms of values. A column is a flat array of one of these, or of bool, int64_t, uint64_t, double or Bytes.
// None has padding, so those that borrow nothing can be hashed and compared as bytes.
#pragma once

#include <compare>
#include <span>

#include "base/bytes.h"

namespace tq {

// An address as a 128-bit number. IPv4 lives in a /96 of the reserved ::/8 block other than the IPv4-mapped one, so
// that ::ffff:10.0.0.1 in an IPv6 header stays distinct from 10.0.0.1.
struct Addr {
  static constexpr uint64_t kV4Tag = 0x74713434ULL << 32;

  uint64_t hi = 0;
  uint64_t lo = 0;

  static Addr v4(uint32_t address) { return {0, kV4Tag | address}; }
  static Addr v6(const uint8_t* wire) { return {load_be64(wire), load_be64(wire + 8)}; }
  bool is_v4() const { return hi == 0 && lo >> 32 == kV4Tag >> 32; }
  // Keeps the top `bits` of the 128.
  Addr masked(uint64_t bits) const {
    const auto mask = [](uint64_t n) { return n >= 64 ? ~0ULL : ~(~0ULL >> n); };
    return {hi & mask(bits), bits > 64 ? lo & mask(bits - 64) : 0};
  }
  bool operator==(const Addr&) const = default;
  // IPv4 sorts before IPv6.
  std::strong_ordering operator<=>(const Addr& other) const {
    if (is_v4() != other.is_v4()) return other.is_v4() <=> is_v4();
    return hi != other.hi ? hi <=> other.hi : lo <=> other.lo;
  }
};

struct Net {
  Addr base;          // no bits are set beyond the prefix
  uint64_t bits = 0;  // of the 128: an IPv4 /24 has 120

  bool contains(const Addr& address) const { return address.masked(bits) == base && address.is_v4() == base.is_v4(); }
  auto operator<=>(const Net&) const = default;
};

// A five-tuple, the lower (address, port) first.
struct Flow {
  Addr low;
  Addr high;
  uint16_t low_port = 0;
  uint16_t high_port = 0;
  uint32_t proto = 0;

  auto operator<=>(const Flow&) const = default;
};

// Borrowed cells of the list's element type. No element is a list, and the cell of a null one is zero.
struct List {
  const void* data = nullptr;
  size_t size : 63 = 0;
  size_t has_nulls : 1 = 0;  // if so, and only if some element is null, a flag for each follows the cells

  // `width` is that of a cell.
  const uint8_t* null_flags(size_t width) const { return static_cast<const uint8_t*>(data) + size * width; }
  bool is_null(size_t index, size_t width) const { return has_nulls && null_flags(width)[index]; }
  size_t size_in_bytes(size_t width) const { return size * (width + has_nulls); }
  template <class T>
  std::span<const T> as() const {
    return {static_cast<const T*>(data), size};
  }
};

}  // namespace tq
