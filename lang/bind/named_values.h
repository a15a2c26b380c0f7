// The columns of a stream, in order, and by name.
#pragma once

#include <map>

#include "plan/expr.h"

namespace tq {

struct NamedValue {
  std::string name;
  Expr value = nullptr;
};

class NamedValues {
 public:
  NamedValues() = default;
  NamedValues(std::initializer_list<NamedValue> values) {
    for (const NamedValue& value : values) push_back(value);
  }

  void push_back(NamedValue value);
  void clear() { *this = {}; }

  auto begin() const { return values_.begin(); }
  auto end() const { return values_.end(); }
  size_t size() const { return values_.size(); }
  bool empty() const { return values_.empty(); }
  const NamedValue& back() const { return values_.back(); }
  const NamedValue& operator[](size_t index) const { return values_[index]; }
  Expr& value_at(size_t index) { return values_[index].value; }

  // The first of that name; null if there is none.
  friend Expr find_value(const NamedValues& values, std::string_view name);
  // Replaces the value of that name, or adds one.
  friend void assign_value(NamedValues& values, const NamedValue& value);
  // Adds `value`, as NAME_2, NAME_3 ... if its name is taken.
  friend void add_unique_value(NamedValues& values, NamedValue value);

 private:
  // How many of the first `seen` names start with a stem.
  struct StemCount {
    size_t seen = 0;
    size_t count = 0;
  };

  size_t count_with_stem(const std::string& stem);

  std::vector<NamedValue> values_;
  std::map<std::string, size_t, std::less<>> places_;
  std::map<std::string, StemCount> common_stems_;
};

}  // namespace tq
