#include "engine/option_values.h"

#include <fmt/core.h>
#include <strings.h>

#include <charconv>
#include <cmath>

#include "base/error.h"
#include "types/text.h"

namespace tq {
namespace {

[[noreturn]] void refuse_option(std::string_view flag, const std::string& text, std::string_view expected) {
  throw UsageError(fmt::format("{} takes {}, not `{}`", flag, expected, text));
}

}  // namespace

uint64_t size_option(std::string_view flag, const std::string& text) {
  double size = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), size, std::chars_format::fixed);
  const bool is_bytes = *end == '\0' || strcasecmp(end, "B") == 0;
  const size_t power = is_bytes ? 0 : std::string_view("KMGT").find(static_cast<char>(*end & ~0x20)) + 1;
  const bool is_decimal = power > 0 && strcasecmp(end + 1, "B") == 0;
  const bool is_binary = power > 0 && (end[1] == '\0' || strcasecmp(end + 1, "iB") == 0);
  size *= std::pow(is_decimal ? 1000 : 1024, power);
  if (error != std::errc() || !(is_bytes || is_decimal || is_binary) || !(size >= 1 && size < 0x1p62)) {
    refuse_option(flag, text, "a size such as 64MiB");
  }
  return static_cast<uint64_t>(size);
}

int64_t duration_option(std::string_view flag, const std::string& text) {
  const auto value = parse_value(type_of(Kind::Duration), text);
  if (!value || value->as<int64_t>() < 0) refuse_option(flag, text, "a duration such as 500ms, 10s, 5m or 2h");
  return value->as<int64_t>();
}

int64_t time_option(std::string_view flag, const std::string& text, const TimeZone& zone) {
  const bool is_number = text.find_first_not_of("0123456789.") == std::string::npos;
  const auto value = parse_value(type_of(is_number ? Kind::Duration : Kind::Time), text, zone);
  if (!value) refuse_option(flag, text, "a time such as 2023-11-14T22:13:20Z, or seconds since 1970");
  return value->as<int64_t>();
}

size_t choice_option(std::string_view flag, const std::string& text, std::initializer_list<std::string_view> choices) {
  const auto* found = std::ranges::find(choices, text);
  if (found != choices.end()) return found - choices.begin();
  std::string list;
  for (const std::string_view& choice : choices) {
    list += fmt::format("{}{}", list.empty() ? "" : &choice + 1 == choices.end() ? " or " : ", ", choice);
  }
  refuse_option(flag, text, list);
}

}  // namespace tq
