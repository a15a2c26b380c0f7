// Values to and from text, as the language prints and writes them.
#pragma once

#include <optional>
#include <string>

#include "types/time_zone.h"
#include "types/value.h"

namespace tq {

// The printed form of a non-null cell, with times in UTC. A string is appended as it is, unescaped.
void append_text(Type type, const void* cell, std::string& out);
// The same; "null" for a null.
std::string to_text(const Value& value);

// Reads the whole of `text` as a literal of `type`, or as that type prints: `0x12`, `1_000`, `4KiB`, `1.5s`,
// `2023-11-14`, `10.0.0.0/8`, an enum's name or number. A string is taken as it is, without quotes or escapes. Gives
// nothing if the text is no such value or is out of range. Not for lists or packets.
std::optional<Value> parse_value(Type type, std::string_view text, const TimeZone& zone = {});

}  // namespace tq
