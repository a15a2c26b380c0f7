// The functions named after types. Text that is no such value gives null.
#include "functions/numbers.h"
#include "types/text.h"

namespace tq {
namespace {

constexpr Number kNanosecondsPerSecond = kSecond;

void copy_cells(const Call& call, ColumnBuffer& out) {
  const Column& from = call.args[0];
  visit_storage(from.type->storage, [&]<class T>(T) {
    for (const Row row : call.rows) out.as<T>()[row] = from.as<T>()[row];
  });
  out.set_never_null(!from.may_be_null());
  if (!from.may_be_null()) return;
  for (const Row row : call.rows) out.nulls()[row] = from.nulls[row];
}

void make_nulls(const Call& call, ColumnBuffer& out) {
  for (const Row row : call.rows) out.set_null(row);
}

void parse_cells(const Call& call, ColumnBuffer& out) {
  for (const Row row : call.rows) {
    out.set_null(row);
    if (call.args[0].nulls[row]) continue;
    if (const std::optional<Value> value = parse_value(out.type(), call.args[0].as<Bytes>()[row].text())) {
      std::memcpy(out.cell(row), value->cell(), out.type()->width);
      out.nulls()[row] = 0;
    }
  }
}

void print_cells(const Call& call, ColumnBuffer& out) {
  const Column& from = call.args[0];
  std::string text;
  for (const Row row : call.rows) {
    out.set_null(row);
    if (from.nulls[row]) continue;
    text.clear();
    append_text(from.type, from.cell(row), text);
    out.set(row, call.arena.copy(text));
  }
}

// A big-endian number of `least` to `most` bytes.
Kernel number_from_bytes(size_t least, size_t most, Type to) {
  return lift([=](const Call& call, Bytes bytes) -> std::optional<int64_t> {
    if (bytes.size < least || bytes.size > most) return std::nullopt;
    Int128 value = 0;
    for (size_t i = 0; i < bytes.size; ++i) value = value << 8 | bytes[i];
    return narrow(value, to, call.report);
  });
}

bool is_timelike(Type type) { return type == kTime || type == kDuration; }

Kernel cast_to_integer(Type from, Type to) {
  if (from == kBool) return lift([](bool x) { return int64_t{x}; });
  if (from == kBytes) return number_from_bytes(1, 8, to);
  if (from == kAddr) return lift([](Addr x) { return x.is_v4() ? std::optional<int64_t>(x.lo & ~0U) : std::nullopt; });
  if (from->storage == to->storage) return copy_cells;
  if (!from->is_number() && from->storage != Storage::Int) return {};
  return lift(
      [read = NumberReader(from), to](const Call& call, uint64_t x) { return narrow(read(x), to, call.report); });
}

Kernel cast_to_float(Type from) {
  if (from == kBool) return lift([](bool x) { return x ? 1.0 : 0.0; });
  if (from == kUInt) return lift([](uint64_t x) { return static_cast<double>(x); });
  if (is_timelike(from)) return lift([](int64_t x) { return static_cast<double>(x / kNanosecondsPerSecond); });
  return from->storage == Storage::Int ? lift([](int64_t x) { return static_cast<double>(x); }) : Kernel();
}

// The inverse of int() and of float().
Kernel cast_to_timelike(Type from) {
  if (is_timelike(from) || from == kInt) return copy_cells;
  if (from == kUInt)
    return lift([](const Call& call, uint64_t x) { return narrow(Int128{x}, kDuration, call.report); });
  if (from != kFloat) return {};
  return lift([](const Call& call, double seconds) {
    return narrow(std::round(seconds * kNanosecondsPerSecond), kDuration, call.report);
  });
}

Kernel cast_to_addr(Type from) {
  if (from == kNet) return lift([](const Net& net) { return net.base; });
  if (from->is_integer()) return lift([](uint64_t x) { return x >> 32 ? std::nullopt : std::optional(Addr::v4(x)); });
  if (from != kBytes) return {};
  return lift([](Bytes bytes) -> std::optional<Addr> {
    if (bytes.size == 4) return Addr::v4(load_be32(bytes.data));
    return bytes.size == 16 ? std::optional(Addr::v6(bytes.data)) : std::nullopt;
  });
}

Kernel cast_to_bytes(Type from) {
  const auto big_endian = [](const Call& call, uint64_t high, uint64_t low, size_t size) {
    const uint64_t words[] = {__builtin_bswap64(high), __builtin_bswap64(low)};
    return call.arena.copy(Bytes{reinterpret_cast<const uint8_t*>(words) + 16 - size, size});
  };
  if (from == kAddr)
    return lift([=](const Call& call, Addr x) { return big_endian(call, x.hi, x.lo, x.is_v4() ? 4 : 16); });
  if (from == kMac) return lift([=](const Call& call, uint64_t x) { return big_endian(call, 0, x, 6); });
  return {};
}

// Empty if there is no such cast.
Kernel cast_kernel(Type from, Type to) {
  if (from->kind == Kind::Null) return make_nulls;
  if (from == to || (from->storage == Storage::Bytes && to->storage == Storage::Bytes)) return copy_cells;
  if (from == kString) return parse_cells;
  switch (to->kind) {
    case Kind::Int:
    case Kind::UInt: return cast_to_integer(from, to);
    case Kind::Float: return cast_to_float(from);
    case Kind::Time:
    case Kind::Duration: return cast_to_timelike(from);
    case Kind::Addr: return cast_to_addr(from);
    case Kind::Bytes: return cast_to_bytes(from);
    case Kind::String: return from == kPacket ? Kernel() : print_cells;
    case Kind::Net: return from == kAddr ? lift([](Addr x) { return Net{x, 128}; }) : Kernel();
    case Kind::Extension: return from == kInt ? copy_cells : Kernel();
    case Kind::Bool:
      if (from == kFloat) return lift([](double x) { return x != 0; });
      return is_integer_or_enum(from) ? lift([](int64_t x) { return x != 0; }) : Kernel();
    case Kind::Mac:
      if (from == kBytes) return number_from_bytes(6, 6, kInt);
      return from->is_integer() ? lift([](uint64_t x) { return x >> 48 ? std::nullopt : std::optional(x); }) : Kernel();
    default: return {};
  }
}

const bool kCastsDefined[] = {
    define_cast(
        kInt,
        "An integer from a number (toward zero), bool, enum or list of enums, text, IPv4 or MAC address, or big-endian "
        "bytes; a time or duration gives nanoseconds"),
    define_cast(kUInt, "As int(), unsigned"),
    define_cast(kFloat, "A float from a number, bool or text; a time or duration gives seconds"),
    define_cast(kBool, "Whether a number is not 0; or the text true or false"),
    define_cast(kString, "Any value as it prints; bytes are taken as text"),
    define_cast(kBytes, "The bytes of a string, address or MAC address"),
    define_cast(kTime, "A time from text, or since 1970: an int is nanoseconds, and a float seconds"),
    define_cast(kDuration, "A duration from text; an int is nanoseconds, and a float seconds"),
    define_cast(kAddr, "An address from text, 4 or 16 bytes, a 32-bit number, or the start of a net"),
    define_cast(kNet, "A net from text, or of one address"),
    define_cast(kMac, "A MAC address from text, 6 bytes or a number"),
};

}  // namespace

bool define_cast(Type to, std::string help) {
  return define(to->name + "(x)", std::move(help), [to](Arguments args) -> std::optional<Overload> {
    if (args.size() != 1) return std::nullopt;
    const Type from = args[0].type;
    if (to == kInt && from->element && is_integer_or_enum(from->element))
      return Overload{.result = list_of(kInt), .kernel = copy_cells};
    Kernel kernel = cast_kernel(from, to);
    if (!kernel) return std::nullopt;
    const unsigned bits = !to->is_integer() ? 64 : from == kBool ? 1 : is_integer_or_enum(from) ? args[0].bits : 64;
    const float cost = from == kString || to == kString ? 30 : 1;
    return Overload{.result = to, .kernel = std::move(kernel), .bits = bits, .cost = cost};
  });
}

}  // namespace tq
