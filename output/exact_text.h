// A cell's exact text in a style, before any quoting.
#pragma once

#include "output/style.h"
#include "types/print.h"

namespace tq {

class ExactText {
 public:
  explicit ExactText(const Style& style) : style_(style), iso_(style.zone) {}

  // As the functions of types/print.h.
  char* print_time(char* out, int64_t time) {
    if (style_.time == TimeStyle::Iso) return iso_.print(out, time);
    const uint64_t origin = style_.time == TimeStyle::Relative ? style_.first_time() : 0;
    return print_seconds(out, static_cast<int64_t>(time - origin));
  }
  // Of a cell that is not null. A string is escaped, and a list is JSON.
  void append(Type type, const void* cell, std::string& out);
  void append_json(Type type, const void* cell, std::string& out);

 private:
  const Style& style_;
  TimePrinter iso_;
};

}  // namespace tq
