// Text to values: parse_value() of types/text.h.
#include <arpa/inet.h>
#include <strings.h>

#include <charconv>
#include <chrono>
#include <cmath>
#include <tuple>

#include "types/text.h"

namespace tq {
namespace {

// Consumes a text from its front.
class TextCursor {
 public:
  explicit TextCursor(std::string_view text) : rest_(text) {}

  std::string_view rest() const { return rest_; }
  bool done() const { return rest_.empty(); }
  bool eat(std::string_view word) {
    if (!rest_.starts_with(word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }
  bool eat_sign_is_minus() { return !eat("+") && eat("-"); }
  std::optional<int> digit(int base) {
    int value = 0;
    if (done() || std::from_chars(rest_.data(), rest_.data() + 1, value, base).ec != std::errc()) return {};
    rest_.remove_prefix(1);
    return value;
  }
  // Exactly `count` digits, no greater than `most`.
  bool fixed(int count, int most, int& value, int base = 10) {
    for (value = 0; count > 0; --count) {
      const auto next = digit(base);
      if (!next) return false;
      value = value * base + *next;
    }
    return value <= most;
  }
  // One or more digits, perhaps with `_` between them, that fit 64 bits.
  std::optional<Int128> whole(int base) {
    std::optional<Int128> value;
    while (true) {
      const bool separated = value && eat("_");
      const auto next = digit(base);
      if (!next) return separated ? std::nullopt : value;
      value = value.value_or(0) * base + *next;
      if (*value >> 64) return {};
    }
  }
  // The digits after a decimal point, in units of 1 / kOne. Those beyond that precision are dropped.
  static constexpr int64_t kOne = 1'000'000'000'000'000'000;
  std::optional<int64_t> fraction() {
    std::optional<int64_t> value;
    int64_t weight = kOne;
    while (const auto next = digit(10)) value = value.value_or(0) + *next * (weight /= 10);
    return value;
  }

 private:
  std::string_view rest_;
};

struct UnitSuffix {
  std::string_view suffix;
  int64_t factor;
};
constexpr UnitSuffix kSizeSuffixes[] = {
    {"", 1}, {"KiB", 1LL << 10}, {"MiB", 1LL << 20}, {"GiB", 1LL << 30}, {"TiB", 1LL << 40}};
constexpr UnitSuffix kDurationSuffixes[] = {{"", kSecond},  {"ns", 1},           {"us", 1000}, {"ms", 1'000'000},
                                            {"s", kSecond}, {"m", 60 * kSecond}, {"h", kHour}, {"d", 24 * kHour}};

// A decimal number times its unit, rounded. A fraction needs a unit above 1.
std::optional<Int128> parse_scaled(std::string_view text, std::span<const UnitSuffix> units) {
  TextCursor cursor(text);
  const int sign = cursor.eat_sign_is_minus() ? -1 : 1;
  const auto whole = cursor.whole(10);
  const bool has_fraction = cursor.eat(".");
  const auto fraction = has_fraction ? cursor.fraction() : 0;
  const auto unit = std::ranges::find(units, cursor.rest(), &UnitSuffix::suffix);
  if (!whole || !fraction || unit == units.end() || (has_fraction && unit->factor == 1)) return {};
  return sign * (*whole * unit->factor + (Int128{*fraction} * unit->factor + TextCursor::kOne / 2) / TextCursor::kOne);
}

std::optional<Int128> parse_wide_integer(std::string_view text) {
  TextCursor cursor(text);
  const int sign = cursor.eat_sign_is_minus() ? -1 : 1;
  if (!cursor.eat("0x") && !cursor.eat("0X")) return parse_scaled(text, kSizeSuffixes);
  const auto value = cursor.whole(16);
  if (!value || !cursor.done()) return {};
  return sign * *value;
}

template <class T>
std::optional<T> narrowed(std::optional<Int128> value) {
  if (!value || *value != static_cast<T>(*value)) return {};
  return static_cast<T>(*value);
}

std::optional<double> parse_float_text(std::string_view text) {
  if (const auto integer = parse_wide_integer(text)) return static_cast<double>(*integer);
  std::string digits(text.substr(text.starts_with('+')));
  std::erase(digits, '_');
  double value = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  if (error != std::errc() || end != digits.data() + digits.size() || !std::isfinite(value)) return {};
  return value;
}

std::optional<int64_t> parse_time_of_day(TextCursor& cursor) {
  int hour = 0, minute = 0, second = 0;
  if (!cursor.fixed(2, 23, hour) || !cursor.eat(":") || !cursor.fixed(2, 59, minute)) return {};
  if (cursor.eat(":") && !cursor.fixed(2, 60, second)) return {};
  const auto fraction = cursor.eat(".") ? cursor.fraction() : 0;
  if (!fraction) return {};
  return hour * kHour + (minute * 60 + second) * kSecond + *fraction / (TextCursor::kOne / kSecond);
}

std::optional<int64_t> parse_time_text(std::string_view text, const TimeZone& zone) {
  TextCursor cursor(text);
  int year = 0, month = 0, day = 0;
  if (!cursor.fixed(4, 9999, year) || !cursor.eat("-") || !cursor.fixed(2, 12, month) || !cursor.eat("-") ||
      !cursor.fixed(2, 31, day)) {
    return {};
  }
  const std::chrono::year_month_day date = std::chrono::year(year) / month / day;
  const auto time_of_day = cursor.eat("T") || cursor.eat(" ") ? parse_time_of_day(cursor) : 0;
  if (!date.ok() || !time_of_day) return {};
  const Int128 local = Int128{std::chrono::sys_days(date).time_since_epoch().count()} * 24 * kHour + *time_of_day;
  if (cursor.done()) {
    if (!narrowed<int64_t>(local - 24 * kHour) || !narrowed<int64_t>(local + 24 * kHour)) return {};
    return zone.from_local(static_cast<int64_t>(local));
  }
  const auto offset = cursor.rest() == "Z" ? 0 : parse_utc_offset(cursor.rest());
  return offset ? narrowed<int64_t>(local - *offset) : std::nullopt;
}

std::optional<Addr> parse_addr_text(std::string_view text) {
  if (text.find('\0') != std::string_view::npos) return {};
  const std::string terminated(text);
  uint8_t wire[16];
  if (inet_pton(AF_INET, terminated.c_str(), wire) == 1) return Addr::v4(load_be32(wire));
  if (inet_pton(AF_INET6, terminated.c_str(), wire) == 1) return Addr::v6(wire);
  return {};
}

std::optional<Net> parse_net_text(std::string_view text) {
  const size_t slash = text.find('/');
  const auto address = parse_addr_text(text.substr(0, slash));
  if (!address) return {};
  if (slash == std::string_view::npos) return Net{*address, 128};
  TextCursor cursor(text.substr(slash + 1));
  const auto length = cursor.whole(10);
  if (!length || !cursor.done() || *length > (address->is_v4() ? 32 : 128)) return {};
  const uint64_t bits = static_cast<uint64_t>(*length) + (address->is_v4() ? 96 : 0);
  return Net{address->masked(bits), bits};
}

std::optional<int64_t> parse_mac_text(std::string_view text) {
  TextCursor cursor(text);
  int64_t mac = 0;
  for (int i = 0; i < 6; ++i) {
    int octet = 0;
    if ((i > 0 && !cursor.eat(":") && !cursor.eat("-")) || !cursor.fixed(2, 255, octet, 16)) return {};
    mac = mac << 8 | octet;
  }
  return cursor.done() ? std::optional(mac) : std::nullopt;
}

std::optional<std::pair<Addr, uint16_t>> parse_endpoint_text(std::string_view text) {
  const size_t colon = text.rfind(':');
  if (colon == std::string_view::npos) return {};
  std::string_view host = text.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  const auto address = parse_addr_text(host);
  const auto port = narrowed<uint16_t>(parse_wide_integer(text.substr(colon + 1)));
  if (!address || !port) return {};
  return std::pair(*address, *port);
}

std::optional<Flow> parse_flow_text(std::string_view text) {
  const size_t space = text.find(' ');
  const size_t dash = text.find('-', space);
  if (dash == std::string_view::npos) return {};
  constexpr UnitSuffix kProtocols[] = {{"icmp", 1}, {"tcp", 6}, {"udp", 17}, {"icmpv6", 58}, {"sctp", 132}};
  const auto* named = std::ranges::find(kProtocols, text.substr(0, space), &UnitSuffix::suffix);
  const auto proto =
      narrowed<uint8_t>(named != std::end(kProtocols) ? named->factor : parse_wide_integer(text.substr(0, space)));
  const auto a = parse_endpoint_text(text.substr(space + 1, dash - space - 1));
  const auto b = parse_endpoint_text(text.substr(dash + 1));
  if (!proto || !a || !b) return {};
  const auto [low, high] = std::minmax(*a, *b);
  return Flow{low.first, high.first, low.second, high.second, *proto};
}

std::optional<bool> parse_bool_text(std::string_view text) {
  if (text.size() == 4 && strncasecmp(text.data(), "true", 4) == 0) return true;
  if (text.size() == 5 && strncasecmp(text.data(), "false", 5) == 0) return false;
  return {};
}

std::optional<Value> parse_hex_text(Type type, std::string_view text) {
  std::string bytes;
  for (TextCursor cursor(text); !cursor.done(); cursor.eat(":")) {
    int octet = 0;
    if (!cursor.fixed(2, 255, octet, 16)) return {};
    bytes += static_cast<char>(octet);
  }
  return Value::of(type, Bytes::of(bytes));
}

}  // namespace

std::optional<Value> parse_value(Type type, std::string_view text, const TimeZone& zone) {
  const auto value = [type](const auto& cell) { return cell ? std::optional(Value::of(type, *cell)) : std::nullopt; };
  switch (type->kind) {
    case Kind::Bool: return value(parse_bool_text(text));
    case Kind::Int: return value(narrowed<int64_t>(parse_wide_integer(text)));
    case Kind::UInt: return value(narrowed<uint64_t>(parse_wide_integer(text)));
    case Kind::Float: return value(parse_float_text(text));
    case Kind::Time: return value(parse_time_text(text, zone));
    case Kind::Duration: return value(narrowed<int64_t>(parse_scaled(text, kDurationSuffixes)));
    case Kind::Addr: return value(parse_addr_text(text));
    case Kind::Net: return value(parse_net_text(text));
    case Kind::Mac: return value(parse_mac_text(text));
    case Kind::Flow: return value(parse_flow_text(text));
    case Kind::String: return Value::string(text);
    case Kind::Bytes: return parse_hex_text(type, text);
    case Kind::Extension: return type->extension.parse ? value(type->extension.parse(text)) : std::nullopt;
    case Kind::Enum:
      if (const EnumMember* member = type->member_named(text)) return Value::of(type, member->value);
      return value(narrowed<int64_t>(parse_wide_integer(text)));
    default: return {};
  }
}

}  // namespace tq
