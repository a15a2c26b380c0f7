// Borrowed bytes, and unaligned loads from them.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace tq {

static_assert(std::endian::native == std::endian::little);

using Int128 = __int128;
using UInt128 = unsigned __int128;

struct Bytes {
  const uint8_t* data = nullptr;
  size_t size = 0;

  static Bytes of(std::string_view text) { return {reinterpret_cast<const uint8_t*>(text.data()), text.size()}; }
  std::string_view text() const { return {reinterpret_cast<const char*>(data), size}; }
  bool empty() const { return size == 0; }
  bool has(size_t offset, size_t count) const { return offset <= size && count <= size - offset; }
  // Both clamp to the bytes that there are.
  Bytes from(size_t offset) const { return offset < size ? Bytes{data + offset, size - offset} : Bytes{data, 0}; }
  Bytes first(size_t count) const { return {data, std::min(size, count)}; }
  uint8_t operator[](size_t i) const { return data[i]; }
  bool operator==(const Bytes& other) const { return text() == other.text(); }
  auto operator<=>(const Bytes& other) const { return text() <=> other.text(); }
};

// These do not check bounds.
template <class T>
T load(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}
template <class T>
void store(void* to, const T& value) {
  std::memcpy(to, &value, sizeof value);
}
inline uint16_t load_be16(const void* from) { return __builtin_bswap16(load<uint16_t>(from)); }
inline uint32_t load_be32(const void* from) { return __builtin_bswap32(load<uint32_t>(from)); }
inline uint64_t load_be64(const void* from) { return __builtin_bswap64(load<uint64_t>(from)); }

constexpr size_t round_up(size_t size, size_t multiple) { return (size + multiple - 1) / multiple * multiple; }

}  // namespace tq
