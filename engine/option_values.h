// The values of options. Each function throws a UsageError that names `flag`.
#pragma once

#include <initializer_list>
#include <string>

#include "types/time_zone.h"

namespace tq {

// 512MiB, 2G, 100MB or a number of bytes.
uint64_t size_option(std::string_view flag, const std::string& text);
int64_t duration_option(std::string_view flag, const std::string& text);
// ISO 8601, or seconds since 1970.
int64_t time_option(std::string_view flag, const std::string& text, const TimeZone& zone);
// The position of `text` among the choices.
size_t choice_option(std::string_view flag, const std::string& text, std::initializer_list<std::string_view> choices);

}  // namespace tq
