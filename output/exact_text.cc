#include "output/exact_text.h"

#include <cmath>

#include "types/escape.h"
#include "types/text.h"

namespace tq {

void ExactText::append(Type type, const void* cell, std::string& out) {
  char text[kLongestPrint];
  switch (type->kind) {
    case Kind::Time: out.append(text, print_time(text, load<int64_t>(cell))); break;
    case Kind::String: append_escaped(load<Bytes>(cell).text(), out); break;
    case Kind::Extension: append_escaped(type->extension.format(load<int64_t>(cell)), out); break;
    case Kind::List: append_json(type, cell, out); break;
    default: append_text(type, cell, out);
  }
}

void ExactText::append_json(Type type, const void* cell, std::string& out) {
  if (type->kind == Kind::List) {
    const auto list = load<List>(cell);
    out += '[';
    for (size_t i = 0; i < list.size; ++i) {
      if (i > 0) out += ',';
      if (list.is_null(i, type->element->width)) {
        out += "null";
        continue;
      }
      append_json(type->element, static_cast<const uint8_t*>(list.data) + i * type->element->width, out);
    }
    out += ']';
  } else if (type->kind == Kind::String) {
    append_json_string(load<Bytes>(cell).text(), out);
  } else if (type->kind == Kind::Float && !std::isfinite(load<double>(cell))) {
    out += "null";
  } else if (type->is_number() || type->kind == Kind::Bool || type->kind == Kind::Duration ||
             (type->kind == Kind::Time && style_.time != TimeStyle::Iso)) {
    append(type, cell, out);
  } else {
    std::string text;
    append(type, cell, text);
    append_json_string(text, out);
  }
}

}  // namespace tq
