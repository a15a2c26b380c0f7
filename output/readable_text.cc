#include "output/readable_text.h"

#include <fmt/core.h>

#include <cmath>

#include "base/saturate.h"
#include "base/utf8.h"
#include "types/readable.h"

namespace tq {
namespace {

std::string with_unit(double amount, std::string_view unit) {
  std::string digits = fmt::format("{:.{}f}", amount, std::abs(amount) < 99.95 ? 1 : 0);
  return fmt::format("{} {}", digits, unit);
}

// Columns taken by the character that starts `text`: none for a combining mark, two for East Asian and emoji.
size_t character_width(std::string_view text) {
  const uint32_t code = first_character(text).code;
  if (code >= 0x300 && code < 0x370) return 0;
  const bool is_wide = (code >= 0x1100 && code < 0x1160) || (code >= 0x2e80 && code < 0xa4d0) ||
                       (code >= 0xac00 && code < 0xd7a4) || (code >= 0xf900 && code < 0xfb00) ||
                       (code >= 0xff00 && code < 0xff61) || code >= 0x10000;
  return is_wide ? 2 : 1;
}

}  // namespace

std::string readable_bytes(double bytes) {
  if (std::abs(bytes) < 999.5) {
    return bytes == std::round(bytes) ? fmt::format("{:.0f} B", bytes) : with_unit(bytes, "B");
  }
  for (const std::string_view unit : {"kB", "MB", "GB", "TB", "PB"}) {
    bytes /= 1000;
    if (std::abs(bytes) < 999.5) return with_unit(bytes, unit);
  }
  return with_unit(bytes / 1000, "EB");
}

static std::string readable_rate(double bits) {
  std::string text = readable_bytes(bits);
  text.back() = 'b';
  return text + "/s";
}

// Of a bin that starts at the cell. An int's ends at its last value.
static std::string readable_bin(const Field& field, const Column& column, Row row) {
  const Value& width = field.look.bin_width;
  if (field.type->kind == Kind::Int) {
    const int64_t start = column.as<int64_t>()[row];
    const std::string end =
        width.as<int64_t>() > 1 ? fmt::format("..{}", saturated_add(start, width.as<int64_t>() - 1)) : "";
    return fmt::format("{}{}{}", start, end, field.look.unit == Unit::Bytes ? " B" : "");
  }
  const double start = amount_of(column, row);
  const double size = field.type->kind == Kind::Float ? width.as<double>() : static_cast<double>(width.as<int64_t>());
  return readable_amount(field, start) + " to " + readable_amount(field, start + size);
}

std::string readable_duration(double nanoseconds) {
  const double size = std::abs(nanoseconds);
  if (size == 0) return "0 s";
  if (size < 999.5) return fmt::format("{:.0f} ns", nanoseconds);
  if (size < 999.5e3) return with_unit(nanoseconds / 1e3, "us");
  if (size < 999.5e6) return with_unit(nanoseconds / 1e6, "ms");
  if (size < 600e9) return with_unit(nanoseconds / 1e9, "s");
  if (size < 2.0 * kHour) return with_unit(nanoseconds / 60e9, "min");
  if (size < 72.0 * kHour) return with_unit(nanoseconds / kHour, "h");
  return with_unit(nanoseconds / kHour / 24, "d");
}

std::string readable_count(Int128 count) {
  std::string text = std::to_string(static_cast<uint64_t>(count < 0 ? -count : count));
  for (size_t at = text.size(); at > 3;) text.insert(at -= 3, 1, ',');
  return count < 0 ? '-' + text : text;
}

std::string readable_float(double value) {
  const double size = std::abs(value);
  if (!std::isfinite(value) || size >= 1e15 || size < 0.1) return fmt::format("{:.3g}", value);
  if (size >= 999.95) return readable_count(std::llround(value));
  // A value that was rounded by the query gains no zeros.
  const std::string rounded = fmt::format("{:.{}f}", value, size < 10 ? 3 : size < 100 ? 2 : 1);
  const std::string exact = fmt::format("{}", value);
  return exact.size() < rounded.size() ? exact : rounded;
}

std::string readable_amount(const Field& field, double amount) {
  if (field.type->kind == Kind::Duration) return readable_duration(amount);
  if (field.look.unit == Unit::Bytes) return readable_bytes(amount);
  if (field.look.unit == Unit::BitRate) return readable_rate(amount);
  return amount == std::round(amount) && std::abs(amount) < 1e15 ? readable_count(std::llround(amount))
                                                                 : readable_float(amount);
}

std::string without_trailing_zeros(std::string time) {
  const size_t point = time.find('.');
  if (point == std::string::npos) return time;
  const size_t decimals = round_up(std::string_view(time).substr(point + 1, 9).find_last_not_of('0') + 1, 3);
  const size_t kept = decimals ? decimals + 1 : 0;
  return time.erase(point + kept, 10 - kept);
}

bool is_amount(const Field& field) {
  const bool is_code = field.look.unit != Unit::None && !is_measure(field.look.unit);
  return !is_code && (field.type->is_number() || field.type->kind == Kind::Duration);
}

bool is_findings(const Schema& schema) {
  return schema.size() == 2 && schema[0].name == "finding" && schema[1].name == "command";
}

double amount_of(const Column& column, Row row) {
  if (column.type->kind == Kind::Float) return column.as<double>()[row];
  if (column.type->kind == Kind::UInt) return static_cast<double>(column.as<uint64_t>()[row]);
  return static_cast<double>(column.as<int64_t>()[row]);
}

std::string readable_cell(const Field& field, const Column& column, Row row, ExactText& exact) {
  if (column.nulls[row]) return {};
  // Integers stay exact and ungrouped, as they may be ports or identifiers; and so does the size of a packet.
  constexpr double kLargestExactSize = 9999;
  if (!field.look.bin_width.is_null()) return readable_bin(field, column, row);
  if (field.look.unit == Unit::EtherType) return ether_type_text(column.as<int64_t>()[row]);
  if (field.look.unit == Unit::TcpFlags)
    return column.as<int64_t>()[row] ? tcp_flag_names(column.as<int64_t>()[row]) : "none";
  if (is_amount(field)) {
    const double amount = amount_of(column, row);
    if (field.type->kind == Kind::Duration) return readable_duration(amount);
    if (field.look.unit == Unit::BitRate) return readable_rate(amount);
    if (field.look.unit == Unit::Bytes) {
      const bool is_exact = field.type->is_integer() && std::abs(amount) <= kLargestExactSize;
      return is_exact ? fmt::format("{:.0f} B", amount) : readable_bytes(amount);
    }
    if (field.type->kind == Kind::Float) return readable_float(amount);
  }
  std::string text;
  exact.append(column.type, column.cell(row), text);
  return text;
}

size_t display_width(std::string_view text) {
  size_t width = 0;
  for (size_t i = 0; i < text.size(); ++i) width += starts_character(text[i]) ? character_width(text.substr(i)) : 0;
  return width;
}

std::string clipped(std::string_view text, size_t width) {
  if (display_width(text) <= width) return std::string(text);
  size_t end = 0;
  for (size_t used = 0; end < text.size(); ++end) {
    if (starts_character(text[end]) && (used += character_width(text.substr(end))) >= width) break;
  }
  return std::string(text.substr(0, end)) + "…";
}

std::string padded(std::string_view text, size_t width, bool aligns_right) {
  const std::string spaces(width - std::min(width, display_width(text)), ' ');
  return aligns_right ? spaces + std::string(text) : std::string(text) + spaces;
}

std::string colored(const Style& style, std::string_view attributes, std::string_view text) {
  return style.color ? fmt::format("\x1b[{}m{}\x1b[0m", attributes, text) : std::string(text);
}

}  // namespace tq
