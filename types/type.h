// Value types. Each exists once and lives for the whole process, so types compare by pointer.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "types/cells.h"
#include "types/packet.h"

namespace tq {

enum class Kind : uint8_t {
  Null,  // of the literal `null`, until it meets another type
  Bool,
  Int,
  UInt,
  Float,
  Time,
  Duration,
  Addr,
  Net,
  Mac,
  Flow,
  String,
  Bytes,
  Enum,
  List,
  Packet,
  Extension,
};

// The C++ type of a cell. Times, durations, MAC addresses and enums are stored as Int, and strings as Bytes.
enum class Storage : uint8_t { Bool, Int, UInt, Float, Addr, Net, Flow, Bytes, List, Packet };

struct TypeInfo;
using Type = const TypeInfo*;

struct EnumMember {
  std::string name;
  int64_t value = 0;
  auto operator<=>(const EnumMember&) const = default;
};

// The text and network representations of a value type that an extension adds. Its cells are int64_t.
struct Extension {
  std::string help;
  std::string (*format)(int64_t cell) = nullptr;
  std::optional<int64_t> (*parse)(std::string_view text) = nullptr;
  size_t wire_size = 0;  // bytes that a field of this type takes in a declared type; 0 if it cannot be one
  int64_t (*from_wire)(const uint8_t* wire) = nullptr;
};

struct TypeInfo {
  std::string name;
  Kind kind = Kind::Null;
  Storage storage = Storage::Bool;
  size_t width = 1;                 // of a cell
  Type element = nullptr;           // of a list
  std::vector<EnumMember> members;  // of an enum, ordered by value
  Extension extension;

  // Whether a cell points to bytes outside it.
  bool borrows() const { return storage >= Storage::Bytes; }
  bool is_integer() const { return kind == Kind::Int || kind == Kind::UInt; }
  bool is_number() const { return is_integer() || kind == Kind::Float; }
  const EnumMember* member_of(int64_t value) const;
  // An exact match, or else one that ignores case.
  const EnumMember* member_named(std::string_view member) const;
};

// Any kind but Enum, List and Extension.
Type type_of(Kind kind);
Type list_of(Type element);
Type enum_type(std::string name, std::vector<EnumMember> members);
Type register_type(std::string name, Extension extension);
// A basic or extension type by its name in the language, or null.
Type find_type(std::string_view name);

// Calls `visitor(T{})`, where T is the cell type of `storage`.
template <class Visitor>
decltype(auto) visit_storage(Storage storage, Visitor&& visitor) {
  switch (storage) {
    case Storage::Bool: return visitor(bool{});
    case Storage::Int: return visitor(int64_t{});
    case Storage::UInt: return visitor(uint64_t{});
    case Storage::Float: return visitor(double{});
    case Storage::Addr: return visitor(Addr{});
    case Storage::Net: return visitor(Net{});
    case Storage::Flow: return visitor(Flow{});
    case Storage::Bytes: return visitor(Bytes{});
    case Storage::List: return visitor(List{});
    case Storage::Packet: break;
  }
  return visitor(Packet{});
}

}  // namespace tq
