#include "types/text.h"

#include <cmath>

#include "types/escape.h"
#include "types/print.h"

namespace tq {
namespace {

void append_list_text(Type element, const List& list, std::string& out) {
  out += '[';
  std::string text;
  for (size_t i = 0; i < list.size; ++i) {
    const uint8_t* cell = static_cast<const uint8_t*>(list.data) + i * element->width;
    if (i > 0) out += ',';
    if (list.is_null(i, element->width) || (element->kind == Kind::Float && !std::isfinite(load<double>(cell)))) {
      out += "null";
    } else if (element->is_number() || element->kind == Kind::Bool || element->kind == Kind::Duration) {
      append_text(element, cell, out);
    } else {
      text.clear();
      append_text(element, cell, text);
      append_json_string(text, out);
    }
  }
  out += ']';
}

void append_hex_text(Bytes bytes, std::string& out) {
  const size_t start = out.size();
  out.resize(start + 2 * bytes.size);
  print_hex(out.data() + start, bytes);
}

}  // namespace

void append_text(Type type, const void* cell, std::string& out) {
  char text[kLongestPrint];
  char* end = text;
  switch (type->kind) {
    case Kind::Null: out += "null"; break;
    case Kind::Bool: out += load<bool>(cell) ? "true" : "false"; break;
    case Kind::Int: end = print_int(text, load<int64_t>(cell)); break;
    case Kind::UInt: end = print_uint(text, load<uint64_t>(cell)); break;
    case Kind::Float: end = print_float(text, load<double>(cell)); break;
    case Kind::Time: end = TimePrinter().print(text, load<int64_t>(cell)); break;
    case Kind::Duration: end = print_seconds(text, load<int64_t>(cell)); break;
    case Kind::Addr: end = print_addr(text, load<Addr>(cell)); break;
    case Kind::Net: end = print_net(text, load<Net>(cell)); break;
    case Kind::Mac: end = print_mac(text, load<int64_t>(cell)); break;
    case Kind::Flow: end = print_flow(text, load<Flow>(cell)); break;
    case Kind::String: out += load<Bytes>(cell).text(); break;
    case Kind::Bytes: append_hex_text(load<Bytes>(cell), out); break;
    case Kind::Packet: append_hex_text(load<Packet>(cell).bytes(), out); break;
    case Kind::List: append_list_text(type->element, load<List>(cell), out); break;
    case Kind::Extension: out += type->extension.format(load<int64_t>(cell)); break;
    case Kind::Enum:
      if (const EnumMember* member = type->member_of(load<int64_t>(cell))) {
        out += member->name;
      } else {
        end = print_int(text, load<int64_t>(cell));
      }
      break;
  }
  out.append(text, end - text);
}

std::string to_text(const Value& value) {
  if (value.is_null()) return "null";
  std::string text;
  append_text(value.type(), value.cell(), text);
  return text;
}

}  // namespace tq
