#include "optimizer/ranges.h"

namespace tq {
namespace {

struct Bound {
  Expr subject;
  int64_t low;
  int64_t high;
};

std::optional<Bound> bound_of(Expr term) {
  if (!is_comparison(term)) return std::nullopt;
  const Exprs& args = term->args;
  const bool is_reversed = args[0]->is_constant();
  const Expr subject = args[is_reversed];
  const auto fits = [&](Expr arg) {
    return arg == subject || (arg->is_constant() && !arg->is_null() && arg->type == subject->type);
  };
  if (subject->type->storage != Storage::Int || subject->is_constant() || args[0] == args[1] ||
      !std::ranges::all_of(args, fits)) {
    return std::nullopt;
  }
  const auto value = args[!is_reversed]->constant.as<int64_t>();
  const std::string& name = term->name;
  if (name == "_between" && !is_reversed && args[2] != subject)
    return Bound{subject, value, args[2]->constant.as<int64_t>()};
  if (name == "==") return Bound{subject, value, value};
  if ((name[0] != '<' && name[0] != '>') || value == kLongAgo || value == kForever) return std::nullopt;
  const int64_t gap = name.size() == 1;
  return (name[0] == '<') != is_reversed ? Bound{subject, kLongAgo, value - gap}
                                         : Bound{subject, value + gap, kForever};
}

}  // namespace

bool Ranges::narrow(Expr term) {
  const std::optional<Bound> bound = bound_of(term);
  if (!bound) return true;
  const auto [slot, is_first] = ranges_.try_emplace(bound->subject);
  Range& range = slot->second;
  if (is_first || bound->low > range.low) range = {bound->low, range.high, term, range.high_term};
  if (bound->high < range.high) range = {range.low, bound->high, range.low_term, term};
  is_empty_ |= range.low > range.high;
  return range.low_term == term || range.high_term == term;
}

bool Ranges::is_superseded(Expr term) const {
  const std::optional<Bound> bound = bound_of(term);
  if (!bound) return false;
  const Range range = of(bound->subject);
  const bool sets_low = range.low_term == term && (range.low != kLongAgo || !range.high_term);
  return !sets_low && range.high_term != term;
}

Ranges::Range Ranges::of(Expr value) const {
  const auto found = ranges_.find(value);
  return found == ranges_.end() ? Range() : found->second;
}

}  // namespace tq
