#include "connections/flows/elements.h"

#include "functions/lift.h"
#include "types/time_zone.h"

namespace tq {

std::optional<uint64_t> element_number(Bytes value) {
  if (value.empty() || value.size > 8) return std::nullopt;
  uint64_t number = 0;
  for (size_t i = 0; i < value.size; ++i) number = number << 8 | value[i];
  return number;
}

std::optional<double> element_float(Bytes value) {
  if (value.size == 4) return std::bit_cast<float>(load_be32(value.data));
  return value.size == 8 ? std::optional(std::bit_cast<double>(load_be64(value.data))) : std::nullopt;
}

std::optional<Addr> element_address(Bytes value) {
  if (value.size == 4) return Addr::v4(load_be32(value.data));
  return value.size == 16 ? std::optional(Addr::v6(value.data)) : std::nullopt;
}

std::optional<int64_t> element_time(Bytes value, int64_t unit) {
  const std::optional<uint64_t> number = element_number(value);
  int64_t time = 0;
  return number && !__builtin_mul_overflow(*number, unit, &time) ? std::optional(time) : std::nullopt;
}

std::optional<int64_t> element_ntp_time(Bytes value, bool is_in_microseconds) {
  constexpr uint32_t kSecondsFrom1900To1970 = 2'208'988'800;
  if (value.size != 8 || load_be64(value.data) == 0) return std::nullopt;
  // The subtraction wraps, so that NTP's second era follows its first.
  const int64_t seconds = load_be32(value.data) - kSecondsFrom1900To1970;
  const int64_t unit = is_in_microseconds ? 1000 : 1;
  // The lowest 11 bits of a time in microseconds mean nothing (RFC 7011, 6.1.9).
  const int64_t bits = load_be32(value.data + 4) & (is_in_microseconds ? ~0x7ffU : ~0U);
  const int64_t fraction = (bits * (kSecond / unit) + (int64_t{1} << 31)) >> 32;
  return seconds * kSecond + fraction * unit;
}

namespace {

using ElementCell = std::optional<int64_t>;

// The first value of that element.
std::optional<Bytes> find_packed_element(Bytes record, uint64_t element) {
  while (record.size >= kPackedElementHeader) {
    const Bytes value = record.from(kPackedElementHeader).first(load<uint16_t>(record.data + 8));
    if (load<uint64_t>(record.data) == element) return value;
    record = record.from(kPackedElementHeader + value.size);
  }
  return std::nullopt;
}

template <class T>
bool define_element_reader(const char* name, Type type, std::optional<T> (*read)(Bytes)) {
  return define(name, "", {kBytes, kInt}, type, [read](Bytes record, int64_t element) {
    const std::optional<Bytes> value = find_packed_element(record, element);
    return value ? read(*value) : std::nullopt;
  });
}

const bool kElementReadersDefined[] = {
    define_element_reader("_element_uint", kUInt, element_number),
    define_element_reader("_element_float", kFloat, element_float),
    define_element_reader("_element_addr", kAddr, element_address),
    define_element_reader<int64_t>("_element_int", kInt, [](Bytes value) { return element_time(value, 1); }),
    define_element_reader<int64_t>("_element_signed", kInt,
                                   [](Bytes value) -> ElementCell {
                                     const std::optional<uint64_t> number = element_number(value);
                                     if (!number) return std::nullopt;
                                     const size_t unused = 64 - 8 * value.size;
                                     return static_cast<int64_t>(*number << unused) >> unused;
                                   }),
    define_element_reader<int64_t>("_element_mac", kMac,
                                   [](Bytes value) { return value.size == 6 ? element_time(value, 1) : std::nullopt; }),
    define_element_reader<bool>(
        "_element_bool", kBool,
        [](Bytes value) { return value.size == 1 ? std::optional(value[0] == 1) : std::nullopt; }),
    define_element_reader<Bytes>("_element_bytes", kBytes, [](Bytes value) { return std::optional(value); }),
    // A field of fixed size is padded with zeros.
    define_element_reader<Bytes>("_element_string", kString,
                                 [](Bytes value) { return std::optional(value.first(value.text().find('\0'))); }),
    define_element_reader<int64_t>("_element_seconds", kTime, [](Bytes value) { return element_time(value, kSecond); }),
    define_element_reader<int64_t>("_element_milliseconds", kTime,
                                   [](Bytes value) { return element_time(value, kSecond / 1000); }),
    define_element_reader<int64_t>("_element_microseconds", kTime,
                                   [](Bytes value) { return element_ntp_time(value, true); }),
    define_element_reader<int64_t>("_element_nanoseconds", kTime,
                                   [](Bytes value) { return element_ntp_time(value, false); }),
};

}  // namespace
}  // namespace tq
