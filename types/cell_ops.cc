#include "types/cell_ops.h"

#include <cmath>

#include "base/error.h"
#include "base/hash.h"

namespace tq {
namespace {

// Added to the stored size of a list if its null flags come before its cells.
constexpr size_t kStoredWithNulls = size_t{1} << 48;

const void* element_at(Type type, const List& list, size_t i) {
  return static_cast<const uint8_t*>(list.data) + i * type->element->width;
}

Bytes whole_packet(const Packet& packet) { return {packet.data, size_t{packet.caplen} + packet.annex_size}; }

uint8_t* copy_to(Bytes bytes, uint8_t* to, size_t slack = 0) {
  std::fill_n(std::copy_n(bytes.data, bytes.size, to), slack, 0);
  return to + round_up(bytes.size + slack, 8);
}

// Zero has two bit patterns, which must hash and serialize alike.
Bytes canonical_bytes(Type type, const void* cell) {
  static constexpr double kZero = 0;
  if (type->storage == Storage::Float && load<double>(cell) == 0) cell = &kZero;
  return {static_cast<const uint8_t*>(cell), type->width};
}

}  // namespace

int compare_cells(Type type, const void* a, const void* b) {
  return visit_storage(type->storage, [&]<class T>(T) -> int {
    const T x = load<T>(a);
    const T y = load<T>(b);
    if constexpr (std::is_same_v<T, List>) {
      for (size_t i = 0; i < x.size && i < y.size; ++i) {
        if (const int order = x.is_null(i, type->element->width) - y.is_null(i, type->element->width)) return order;
        if (const int order = compare_cells(type->element, element_at(type, x, i), element_at(type, y, i))) {
          return order;
        }
      }
      return (x.size > y.size) - (x.size < y.size);
    } else if constexpr (std::is_same_v<T, Packet>) {
      return (x.number > y.number) - (x.number < y.number);
    } else {
      const auto order = x <=> y;
      return (order > 0) - (order < 0);
    }
  });
}

uint64_t hash_cell(Type type, const void* cell, uint64_t seed) {
  switch (type->storage) {
    case Storage::Int:
    case Storage::UInt: return hash_word(load<uint64_t>(cell), seed);
    case Storage::Bytes: return hash_bytes(load<Bytes>(cell), seed);
    case Storage::Packet: return hash_word(load<Packet>(cell).number, seed);
    case Storage::List: {
      const auto list = load<List>(cell);
      for (size_t i = 0; i < list.size; ++i) seed = hash_cell(type->element, element_at(type, list, i), seed);
      if (list.has_nulls) seed = hash_bytes({list.null_flags(type->element->width), list.size}, seed);
      return hash_word(list.size, seed);
    }
    default: return hash_bytes(canonical_bytes(type, cell), seed);
  }
}

size_t borrowed_size(Type type, const void* cell) {
  switch (type->storage) {
    case Storage::Bytes: return round_up(load<Bytes>(cell).size, 8);
    case Storage::Packet: return round_up(whole_packet(load<Packet>(cell)).size + kPacketSlack, 8);
    case Storage::List: {
      const auto list = load<List>(cell);
      size_t size = round_up(list.size_in_bytes(type->element->width), 8);
      if (!type->element->borrows()) return size;
      for (size_t i = 0; i < list.size; ++i) size += borrowed_size(type->element, element_at(type, list, i));
      return size;
    }
    default: return 0;
  }
}

uint8_t* copy_borrowed(Type type, void* cell, uint8_t* to) {
  uint8_t* end = to;
  if (type->storage == Storage::Bytes) {
    end = copy_to(load<Bytes>(cell), to);
  } else if (type->storage == Storage::Packet) {
    end = copy_to(whole_packet(load<Packet>(cell)), to, kPacketSlack);
  } else if (type->storage == Storage::List) {
    const auto list = load<List>(cell);
    const size_t width = type->element->width;
    end = copy_to({static_cast<const uint8_t*>(list.data), list.size_in_bytes(width)}, to);
    if (type->element->borrows()) {
      for (size_t i = 0; i < list.size; ++i) end = copy_borrowed(type->element, to + i * width, end);
    }
  } else {
    return to;
  }
  store(cell, to);  // each of the three starts with its pointer
  return end;
}

void write_varint(uint64_t value, std::string& out) {
  for (; value >= 0x80; value >>= 7) out += static_cast<char>(value | 0x80);
  out += static_cast<char>(value);
}

void check_stored(bool is_possible) {
  if (!is_possible) throw RunError("a partial state or a temporary file is damaged");
}

Bytes read_bytes(Bytes& in, size_t count) {
  check_stored(count <= in.size);
  const Bytes bytes = in.first(count);
  in = in.from(count);
  return bytes;
}

uint64_t read_varint(Bytes& in) {
  uint64_t value = 0;
  for (unsigned shift = 0; shift < 64; shift += 7) {
    const uint64_t byte = read_bytes(in, 1)[0];
    value |= (byte & 0x7f) << shift;
    if (byte < 0x80) break;
  }
  return value;
}

void write_cell(Type type, const void* cell, std::string& out) {
  if (type->storage == Storage::Bytes) {
    const auto bytes = load<Bytes>(cell);
    write_varint(bytes.size, out);
    out += bytes.text();
  } else if (type->storage == Storage::List) {
    const auto list = load<List>(cell);
    write_varint(list.size + (list.has_nulls ? kStoredWithNulls : 0), out);
    if (list.has_nulls) out += Bytes{list.null_flags(type->element->width), list.size}.text();
    for (size_t i = 0; i < list.size; ++i) write_cell(type->element, element_at(type, list, i), out);
  } else if (type->storage == Storage::Packet) {
    out += canonical_bytes(type, cell).from(sizeof(void*)).text();
    out += whole_packet(load<Packet>(cell)).text();
  } else {
    out += canonical_bytes(type, cell).text();
  }
}

void read_cell(Type type, Bytes& in, void* cell, Arena& arena) {
  if (type->storage == Storage::Bytes) {
    store(cell, read_bytes(in, read_varint(in)));
  } else if (type->storage == Storage::List) {
    const size_t stored = read_varint(in);
    const size_t size = stored & ~kStoredWithNulls;
    const Bytes flags = read_bytes(in, stored == size ? 0 : size);
    check_stored(size <= in.size);
    auto* cells = arena.array<uint8_t>(size * type->element->width + flags.size);
    std::copy_n(flags.data, flags.size, cells + size * type->element->width);
    for (size_t i = 0; i < size; ++i) read_cell(type->element, in, cells + i * type->element->width, arena);
    store(cell, List{cells, size, !flags.empty()});
  } else if (type->storage == Storage::Packet) {
    constexpr size_t kRest = sizeof(Packet) - sizeof(void*);
    std::memcpy(static_cast<uint8_t*>(cell) + sizeof(void*), read_bytes(in, kRest).data, kRest);
    store(cell, read_bytes(in, whole_packet(load<Packet>(cell)).size).data);
    copy_borrowed(type, cell, arena.array<uint8_t>(borrowed_size(type, cell)));
  } else if (type->storage == Storage::Bool) {
    store(cell, read_bytes(in, 1)[0] != 0);
  } else {
    std::memcpy(cell, read_bytes(in, type->width).data, type->width);
    if (type->storage == Storage::Float) check_stored(!std::isnan(load<double>(cell)));
    if (type->storage == Storage::Net) check_stored(load<Net>(cell).bits <= 128);
  }
}

}  // namespace tq
