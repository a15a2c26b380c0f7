#include "types/conversions.h"

namespace tq {

bool converts(Type from, Type to) {
  if (from == to || from->kind == Kind::Null) return true;
  if (from->is_integer() || from->kind == Kind::Enum) return to->is_number();
  return (from->kind == Kind::Addr && to->kind == Kind::Net) || (from->kind == Kind::String && to->kind == Kind::Bytes);
}

Type common_type(Type a, Type b) {
  if (a == b || b->kind == Kind::Null) return a;
  if (a->kind == Kind::Null) return b;
  for (const auto& [wide, narrow] : {std::pair(a, b), std::pair(b, a)}) {
    if (wide->kind == Kind::Float && narrow->is_integer()) return wide;
    if ((wide->kind == Kind::UInt || wide->kind == Kind::Enum) && narrow->kind == Kind::Int) return wide;
    if (!narrow->is_number() && narrow->kind != Kind::Enum && converts(narrow, wide)) return wide;
  }
  return nullptr;
}

}  // namespace tq
