#include "types/type.h"

#include <strings.h>

#include <array>
#include <cassert>
#include <deque>
#include <mutex>

namespace tq {
namespace {

TypeInfo make_type(std::string name, Kind kind, Storage storage) {
  return {std::move(name), kind, storage, visit_storage(storage, [](auto cell) { return sizeof cell; })};
}

// Indexed by Kind.
const std::array<TypeInfo, 16>& basic_types() {
  static const std::array<TypeInfo, 16> types = {
      make_type("null", Kind::Null, Storage::Bool),
      make_type("bool", Kind::Bool, Storage::Bool),
      make_type("int", Kind::Int, Storage::Int),
      make_type("uint", Kind::UInt, Storage::UInt),
      make_type("float", Kind::Float, Storage::Float),
      make_type("time", Kind::Time, Storage::Int),
      make_type("duration", Kind::Duration, Storage::Int),
      make_type("addr", Kind::Addr, Storage::Addr),
      make_type("net", Kind::Net, Storage::Net),
      make_type("mac", Kind::Mac, Storage::Int),
      make_type("flow", Kind::Flow, Storage::Flow),
      make_type("string", Kind::String, Storage::Bytes),
      make_type("bytes", Kind::Bytes, Storage::Bytes),
      TypeInfo{},
      TypeInfo{},
      make_type("packet", Kind::Packet, Storage::Packet),
  };
  return types;
}

struct DerivedTypes {
  std::mutex mutex;
  std::deque<TypeInfo> types;
};

DerivedTypes& derived_types() {
  static DerivedTypes derived;
  return derived;
}

Type intern_type(TypeInfo wanted) {
  DerivedTypes& derived = derived_types();
  const std::lock_guard lock(derived.mutex);
  for (const TypeInfo& type : derived.types) {
    if (type.kind == wanted.kind && type.name == wanted.name && type.element == wanted.element &&
        type.members == wanted.members) {
      return &type;
    }
  }
  return &derived.types.emplace_back(std::move(wanted));
}

}  // namespace

const EnumMember* TypeInfo::member_of(int64_t value) const {
  const auto found = std::ranges::lower_bound(members, value, {}, &EnumMember::value);
  return found != members.end() && found->value == value ? &*found : nullptr;
}

const EnumMember* TypeInfo::member_named(std::string_view member) const {
  const EnumMember* found = nullptr;
  for (const EnumMember& each : members) {
    if (each.name == member) return &each;
    if (each.name.size() == member.size() && strncasecmp(each.name.data(), member.data(), member.size()) == 0) {
      found = &each;
    }
  }
  return found;
}

Type type_of(Kind kind) {
  assert(kind != Kind::Enum && kind != Kind::List && kind != Kind::Extension);
  return &basic_types()[static_cast<size_t>(kind)];
}

Type list_of(Type element) {
  TypeInfo type = make_type("list of " + element->name, Kind::List, Storage::List);
  type.element = element;
  return intern_type(std::move(type));
}

Type enum_type(std::string name, std::vector<EnumMember> members) {
  TypeInfo type = make_type(std::move(name), Kind::Enum, Storage::Int);
  type.members = std::move(members);
  std::ranges::stable_sort(type.members, {}, &EnumMember::value);
  return intern_type(std::move(type));
}

Type register_type(std::string name, Extension extension) {
  TypeInfo type = make_type(std::move(name), Kind::Extension, Storage::Int);
  type.extension = std::move(extension);
  return intern_type(std::move(type));
}

Type find_type(std::string_view name) {
  for (const TypeInfo& type : basic_types()) {
    if (type.name == name && type.kind != Kind::Null) return &type;
  }
  DerivedTypes& derived = derived_types();
  const std::lock_guard lock(derived.mutex);
  for (const TypeInfo& type : derived.types) {
    if (type.kind == Kind::Extension && type.name == name) return &type;
  }
  return nullptr;
}

}  // namespace tq
