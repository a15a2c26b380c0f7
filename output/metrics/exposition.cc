#include "output/metrics/exposition.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/hash.h"
#include "types/escape.h"

namespace tq {

std::string metric_header(std::string_view name, std::string_view type, std::string_view help) {
  return fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, help, type);
}

std::string metric_label(std::string_view name, std::string_view text) {
  constexpr size_t kLongestLabelText = 256;
  std::string shown = escaped(text.substr(0, kLongestLabelText));
  if (text.size() > kLongestLabelText) shown += fmt::format("~{:016x}", hash_bytes(Bytes::of(text), 0));
  std::string label = fmt::format("{}=\"", name);
  for (const char c : shown) {
    if (c == '\\' || c == '"') label += '\\';
    label += c;
  }
  return label + '"';
}

std::string label_name_of(std::string_view column) {
  std::string name;
  for (const char c : column) {
    const bool is_kept = (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9');
    name += is_kept ? c : c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : '_';
  }
  constexpr std::string_view kTaken[] = {"result", "column", "job", "instance", "le", "quantile"};
  const bool is_free = !name.empty() && name[0] >= 'a' && std::ranges::count(kTaken, name) == 0;
  return is_free ? name : "key_" + name;
}

}  // namespace tq
