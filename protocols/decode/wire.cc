#include "protocols/decode/wire.h"

#include <fmt/core.h>

#include <charconv>

#include "protocols/decode/digest_fields.h"
#include "protocols/decode/layers.h"
#include "types/keep_rows.h"

namespace tq {
namespace {

// Where a fixed field is. If it is missing, `data` still points to readable bytes, so that reading it takes no branch.
struct Spot {
  const uint8_t* data;
  bool is_present;
};

struct InBytes {
  using Input = Bytes;
  size_t offset;
  size_t end;
  Spot operator()(const Bytes& bytes) const {
    const bool is_present = bytes.size >= end;
    const uintptr_t mask = -static_cast<uintptr_t>(is_present);
    const uintptr_t address =
        ((reinterpret_cast<uintptr_t>(bytes.data) + offset) & mask) | (reinterpret_cast<uintptr_t>(kNoNulls) & ~mask);
    return {reinterpret_cast<const uint8_t*>(address), is_present};  // NOLINT(performance-no-int-to-ptr)
  }
};

// The field must end within kPacketSlack of its header's start.
struct InHeader {
  using Input = Packet;
  size_t offset;
  size_t end;
  uint16_t Layers::*start;
  uint8_t flag;

  const uint8_t* guess(const Packet& packet) const {
    return packet.data + std::min<uint32_t>(packet.layers.*start, packet.caplen) + offset;
  }
  bool is_present(const Packet& packet) const {
    return ((packet.layers.flags & flag) != 0) & (packet.layers.*start + end + packet.layers.trailer <= packet.caplen);
  }
  Spot operator()(const Packet& packet) const { return {guess(packet), is_present(packet)}; }
};

template <class Locate, class Read>
Overload fixed_wire_field(Locate locate, Read read) {
  using Input = typename Locate::Input;
  using Cell = std::invoke_result_t<Read, const uint8_t*>;
  return {.kernel = [=](const Call& call, ColumnBuffer& out) {
    const Input* in = call.args[0].as<Input>();
    Cell* cells = out.as<Cell>();
    uint8_t* nulls = out.nulls();
    const auto [local_locate, local_read] = std::pair(locate, read);
    for (const Row row : call.rows) {
      const auto [data, is_present] = local_locate(in[row]);
      cells[row] = static_cast<Cell>(local_read(data) & -uint64_t{is_present});
      nulls[row] = !is_present;
    }
  }};
}

// Tests the bit first, and whether the header is there only where it seems set.
SelectKernel select_header_flag(InHeader locate, uint8_t mask) {
  return [=](const Call& call, Row* passed) {
    const Packet* packets = call.args[0].as<Packet>();
    const size_t count =
        keep_rows(call.rows, passed, [=](Row row) { return (*locate.guess(packets[row]) & mask) != 0; });
    return keep_rows({passed, count}, passed, [=](Row row) { return locate.is_present(packets[row]); });
  };
}

// `read` takes the field's bytes and gives an optional cell.
template <class Read>
Kernel checked_wire_kernel(const WireField& field, Read read) {
  return [field, read](const Call& call, ColumnBuffer& out) {
    const size_t offset = field.bit_offset / 8;
    const bool sized = field.is_sized_by_argument();
    for (const Row row : call.rows) {
      const Bytes bytes = call.args[0].as<Bytes>()[row];
      const size_t size = sized ? call.args[1].as<int64_t>()[row] : field.bit_width / 8;
      const bool missing = call.args[0].nulls[row] || (sized && call.args[1].nulls[row]) || !bytes.has(offset, size);
      if (const auto value = missing ? std::nullopt : read(bytes.from(offset).first(size))) {
        out.set(row, *value);
      } else {
        out.set_null(row);
      }
    }
  };
}

// Calls `make(read)`, where read(p) gives the field's bits, and p points to its first byte.
template <class Make>
Overload with_bit_reader(const WireField& field, Make make) {
  const size_t skip = field.bit_offset % 8;
  const size_t size = (skip + field.bit_width + 7) / 8;
  const size_t shift = field.little_endian ? skip : size * 8 - skip - field.bit_width;
  const uint64_t mask = ~0ULL >> (64 - field.bit_width);
  const bool little = field.little_endian;
  if (size == 1) return make([=](const uint8_t* p) { return uint64_t{*p} >> shift & mask; });
  if (size == 2 && !little) return make([=](const uint8_t* p) { return uint64_t{load_be16(p)} >> shift & mask; });
  if (size == 3 && !little)
    return make([=](const uint8_t* p) { return (uint64_t{load_be16(p)} << 8 | p[2]) >> shift & mask; });
  if (size == 4 && !little) return make([=](const uint8_t* p) { return uint64_t{load_be32(p)} >> shift & mask; });
  if (size == 8)
    return make([=](const uint8_t* p) { return (little ? load<uint64_t>(p) : load_be64(p)) >> shift & mask; });
  return make([=](const uint8_t* p) {
    UInt128 bits = 0;
    for (size_t i = 0; i < size; ++i) bits = bits << 8 | p[little ? size - 1 - i : i];
    return static_cast<uint64_t>(bits >> shift) & mask;
  });
}

size_t end_of(const WireField& field) { return (field.bit_offset + field.bit_width + 7) / 8; }

template <class Locate>
Overload integer_wire_field(const WireField& field, Locate locate) {
  const size_t spare = 64 - field.bit_width;
  Overload overload = with_bit_reader(field, [&](auto bits) {
    if (field.type->kind == Kind::Bool) return fixed_wire_field(locate, [=](const uint8_t* p) { return bits(p) != 0; });
    if (field.encoding != Encoding::Signed) return fixed_wire_field(locate, bits);
    return fixed_wire_field(locate, [=](const uint8_t* p) { return static_cast<int64_t>(bits(p) << spare) >> spare; });
  });
  overload.result = field.type;
  overload.bits = field.encoding == Encoding::Signed ? 64 : static_cast<unsigned>(field.bit_width);
  return overload;
}

// Comparisons and keys need a total order, so a NaN is null.
std::optional<double> read_wire_float(Bytes bytes, bool little_endian) {
  const double value = bytes.size == 4
                           ? std::bit_cast<float>(little_endian ? load<uint32_t>(bytes.data) : load_be32(bytes.data))
                           : std::bit_cast<double>(little_endian ? load<uint64_t>(bytes.data) : load_be64(bytes.data));
  return value == value ? std::optional(value) : std::nullopt;
}

Bytes without_padding(Bytes bytes) {
  while (!bytes.empty() && (bytes[bytes.size - 1] == 0 || bytes[bytes.size - 1] == ' ')) --bytes.size;
  return bytes;
}

std::optional<int64_t> read_wire_decimal(Bytes bytes) {
  std::string_view text = without_padding(bytes).text();
  while (text.starts_with(' ')) text.remove_prefix(1);
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

Kernel wire_kernel(const WireField& field) {
  const bool little = field.little_endian;
  switch (field.encoding) {
    case Encoding::Float: return checked_wire_kernel(field, [=](Bytes b) { return read_wire_float(b, little); });
    case Encoding::Ipv4:
      return checked_wire_kernel(
          field, [=](Bytes b) { return std::optional(Addr::v4(little ? load<uint32_t>(b.data) : load_be32(b.data))); });
    case Encoding::Ipv6:
      return checked_wire_kernel(field, [=](Bytes b) {
        return std::optional(little ? Addr{load<uint64_t>(b.data + 8), load<uint64_t>(b.data)} : Addr::v6(b.data));
      });
    case Encoding::Bytes: return checked_wire_kernel(field, [](Bytes b) { return std::optional(b); });
    case Encoding::String: return checked_wire_kernel(field, [](Bytes b) { return std::optional(without_padding(b)); });
    case Encoding::Ascii: return checked_wire_kernel(field, read_wire_decimal);
    default:
      return checked_wire_kernel(
          field, [type = field.type](Bytes b) { return std::optional(type->extension.from_wire(b.data)); });
  }
}

}  // namespace

std::string WireField::name() const {
  static constexpr const char* kNames[] = {"u", "i", "f", "ipv4_", "ipv6_", "mac", "bytes", "string", "ascii", "value"};
  return fmt::format("{}{}{}@{}{}", kNames[static_cast<size_t>(encoding)],
                     is_sized_by_argument() ? "" : std::to_string(bit_width), little_endian ? "le" : "", bit_offset / 8,
                     bit_offset % 8 ? fmt::format(".{}", bit_offset % 8) : "");
}

Overload read_wire_field(const WireField& field) {
  Overload overload = field.is_integer() ? integer_wire_field(field, InBytes{field.bit_offset / 8, end_of(field)})
                                         : Overload{.result = field.type, .kernel = wire_kernel(field), .cost = 3};
  overload.is_header_start = !field.is_sized_by_argument() && field.bit_offset / 8 < WireField::kLongestHeader;
  return overload;
}

Overload read_header_field(const WireField& field, uint8_t layer_flag) {
  const InHeader locate{field.bit_offset / 8, end_of(field),
                        layer_flag & kHasIp ? &Layers::network : &Layers::transport, layer_flag};
  Overload overload = integer_wire_field(field, locate);
  if (field.type->kind == Kind::Bool && field.bit_width == 1 && !field.little_endian) {
    overload.select = select_header_flag(locate, 0x80 >> field.bit_offset % 8);
    overload.cost = 0.5F;
  }
  overload.reach = Reach::Headers;
  overload.layer = layer_flag;
  if (field.encoding != Encoding::Signed && !field.little_endian && end_of(field) - locate.offset <= 4) {
    overload.from_digest =
        digest_header_bits(layer_flag, field.bit_offset, field.bit_width, field.type->kind == Kind::Bool);
  }
  return overload;
}

Overload has_layers(uint8_t layer_flags) {
  const auto kernel = [=](const Call& call, ColumnBuffer& out) {
    out.set_never_null(true);
    for (const Row row : call.rows) out.as<bool>()[row] = call.args[0].as<Packet>()[row].layers.flags & layer_flags;
  };
  const auto select = [=](const Call& call, Row* passed) {
    const Packet* packets = call.args[0].as<Packet>();
    return keep_rows(call.rows, passed, [=](Row row) { return (packets[row].layers.flags & layer_flags) != 0; });
  };
  return {.result = type_of(Kind::Bool),
          .kernel = kernel,
          .select = select,
          .cost = 0.3F,
          .reach = Reach::Headers,
          .from_digest = digest_has_layers(layer_flags),
          .never_null = true};
}

Overload skip_wire_bytes() {
  return {.result = type_of(Kind::Bytes), .kernel = [](const Call& call, ColumnBuffer& out) {
            for (const Row row : call.rows) {
              const Bytes bytes = call.args[0].as<Bytes>()[row];
              const size_t offset = call.args[1].as<int64_t>()[row];
              if (call.args[0].nulls[row] || call.args[1].nulls[row] || offset > bytes.size) {
                out.set_null(row);
              } else {
                out.set(row, bytes.from(offset));
              }
            }
          }};
}

Overload captured_bytes() {
  return {.result = type_of(Kind::Bytes), .kernel = [](const Call& call, ColumnBuffer& out) {
            out.set_never_null(true);
            for (const Row row : call.rows) out.as<Bytes>()[row] = call.args[0].as<Packet>()[row].bytes();
          }};
}

}  // namespace tq
