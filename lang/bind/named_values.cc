#include "lang/bind/named_values.h"

#include <fmt/core.h>

namespace tq {
namespace {

// Beyond this many names with one stem, the search for a free number starts at their count.
constexpr size_t kFewOfOneStem = 16;

}  // namespace

void NamedValues::push_back(NamedValue value) {
  places_.emplace(value.name, values_.size());
  values_.push_back(std::move(value));
}

size_t NamedValues::count_with_stem(const std::string& stem) {
  size_t count = 0;
  auto each = places_.lower_bound(stem);
  for (; count <= kFewOfOneStem && each != places_.end() && each->first.starts_with(stem); ++each) ++count;
  if (count <= kFewOfOneStem) return count;
  StemCount& known = common_stems_[stem];
  for (; known.seen < values_.size(); ++known.seen) known.count += values_[known.seen].name.starts_with(stem);
  return known.count;
}

Expr find_value(const NamedValues& values, std::string_view name) {
  const auto found = values.places_.find(name);
  return found == values.places_.end() ? nullptr : values[found->second].value;
}

void assign_value(NamedValues& values, const NamedValue& value) {
  const auto found = values.places_.find(value.name);
  if (found == values.places_.end()) return values.push_back(value);
  values.value_at(found->second) = value.value;
}

void add_unique_value(NamedValues& values, NamedValue value) {
  if (!find_value(values, value.name)) return values.push_back(std::move(value));
  const std::string stem = value.name;
  const size_t taken = values.count_with_stem(stem);
  for (size_t n = taken > kFewOfOneStem ? taken + 1 : 2; find_value(values, value.name); ++n) {
    value.name = fmt::format("{}_{}", stem, n);
  }
  values.push_back(std::move(value));
}

}  // namespace tq
