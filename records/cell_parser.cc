#include "records/cell_parser.h"

#include <re2/re2.h>

#include "base/ascii.h"
#include "types/text.h"

namespace tq {
namespace {

// Drops the marks between thousands and makes a decimal comma a point, but leaves 1,234, which could be either.
std::string plain_number(std::string text, bool may_have_decimal_comma) {
  static const RE2 spaced(R"(-?\d{1,3}([\x{a0}\x{202f}']\d{3})+([.,]\d+)?)");
  static const RE2 english(R"(-?\d{1,3}(,\d{3})+\.\d+)");
  static const RE2 continental(R"(-?\d{1,3}(\.\d{3})+,\d+)");
  static const RE2 decimal_comma(R"(-?(\d+,(\d\d?|\d{4,})|(0|\d{4,}),\d+))");
  if (RE2::FullMatch(text, english)) std::erase(text, ',');
  if (RE2::FullMatch(text, spaced)) std::erase_if(text, [](char c) { return c == '\'' || (c & 0x80); });
  if (RE2::FullMatch(text, continental)) std::erase(text, '.');
  if (may_have_decimal_comma && RE2::FullMatch(text, decimal_comma)) std::ranges::replace(text, ',', '.');
  return text;
}

}  // namespace

bool is_missing_cell(const std::string& text) {
  static constexpr std::string_view kWords[] = {"", "-", "n/a", "#n/a", "na", "nan", "null", "none"};
  return text.size() <= 4 && std::ranges::find(kWords, lower_case(text)) != std::end(kWords);
}

std::optional<Value> CellParser::parse(Type type, const std::string& text) const {
  if (std::optional<Value> value = parse_value(type, text, zone_)) return value;
  std::string other = text;
  if (other.starts_with("\u2212")) other.replace(0, 3, "-");
  if (type->kind == Kind::Bool) other = lower_case(other);
  if (type->kind == Kind::Mac) std::ranges::replace(other, '-', ':');
  if (type->kind == Kind::Time) std::ranges::replace(other, ' ', 'T');
  if (type->is_number()) other = plain_number(std::move(other), has_decimal_commas_);
  return other == text ? std::nullopt : parse_value(type, other, zone_);
}

Type CellParser::usual_type(std::span<const TableRow> rows, size_t column) const {
  const auto sample = rows.first(std::min(rows.size(), kSampledRows));
  const auto present = std::ranges::count_if(sample, [&](auto& row) { return !is_missing_cell(row.text_at(column)); });
  Type best = nullptr;
  ptrdiff_t most = 0;
  for (const Kind kind : kCellKinds) {
    const auto count =
        std::ranges::count_if(sample, [&](auto& row) { return parse(type_of(kind), row.text_at(column)).has_value(); });
    if (count <= most) continue;
    best = type_of(kind);
    most = count;
  }
  // Next to an address, even a few lines of title cannot be values.
  const bool is_distinctive = best && best->kind >= Kind::Addr && best->kind <= Kind::Mac && present < 8;
  return most * 2 >= present || is_distinctive ? best : nullptr;
}

}  // namespace tq
