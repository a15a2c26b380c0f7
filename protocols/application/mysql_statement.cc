// Finds the statement in MySQL's COM_QUERY, where from version 8.0.23 a list of attributes can precede it.
#include "protocols/declare.h"

namespace tq {
namespace {

// The size of a value with the length before it; more than `bytes` if that length is cut or malformed.
size_t counted_mysql_size(Bytes bytes) {
  if (!bytes.empty() && bytes[0] < 251) return size_t{1} + bytes[0];
  const size_t digits = bytes.empty() ? 0 : bytes[0] == 252 ? 2 : bytes[0] == 253 ? 3 : 0;
  if (digits == 0 || !bytes.has(1, digits)) return bytes.size + 1;
  return 1 + digits + (digits == 2 ? load<uint16_t>(bytes.data + 1) : load<uint32_t>(bytes.data) >> 8);
}

// Numbers have a fixed size, and all other values start with their length.
size_t mysql_value_size(uint8_t type, Bytes value) {
  enum : uint8_t { kTiny = 1, kShort, kLong, kFloat, kDouble, kNull, kLongLong = 8, kInt24, kYear = 13 };
  switch (type) {
    case kNull: return 0;
    case kTiny: return 1;
    case kShort:
    case kYear: return 2;
    case kLong:
    case kFloat:
    case kInt24: return 4;
    case kDouble:
    case kLongLong: return 8;
    default: return counted_mysql_size(value);
  }
}

// `body` follows the command's code. Attributes start with their count and a 1, which no statement does. Then come a
// bit for each that is null, another 1, the types and names, and the values. Nothing if they are cut or malformed.
std::optional<Bytes> mysql_statement(Bytes body) {
  const size_t count_size = !body.empty() && body[0] == 252 ? 3 : 1;
  if (!body.has(count_size, 1) || body[count_size] != 1) return body;
  const size_t count = count_size == 1 ? body[0] : load<uint16_t>(body.data + 1);
  const Bytes nulls = body.from(count_size + 1);
  if (count == 0) return nulls;
  const Bytes types = nulls.from((count + 7) / 8 + 1);
  const auto after_name = [](Bytes type) { return type.from(2 + counted_mysql_size(type.from(2))); };
  Bytes rest = types;
  for (size_t i = 0; i < count && !rest.empty(); ++i) rest = after_name(rest);
  // If anything is left, all the types and the bits are there.
  Bytes type = types;
  for (size_t i = 0; i < count && !rest.empty(); ++i, type = after_name(type)) {
    if (!(nulls[i / 8] >> i % 8 & 1)) rest = rest.from(mysql_value_size(type[0], rest));
  }
  return unless_empty(rest);
}

const bool kMysqlStatementDefined =
    define("_mysql_statement", "", {kBytes}, kBytes, [](Bytes body) { return mysql_statement(body); });

}  // namespace
}  // namespace tq
