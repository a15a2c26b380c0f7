#include "types/print.h"

#include <array>
#include <charconv>
#include <cmath>
#include <cstdio>
#include <ctime>

namespace tq {
namespace {

constexpr char kHexDigits[] = "0123456789abcdef";
constexpr uint64_t kEightZeros = 0x3030303030303030;

char* print_literal(char* out, std::string_view text) { return std::copy(text.begin(), text.end(), out); }

// The digits of each number below 1000, one a byte, the first in the lowest.
constexpr auto kThreeDigits = [] {
  std::array<uint32_t, 1000> digits{};
  for (uint32_t i = 0; i < digits.size(); ++i) digits[i] = i / 100 | (i / 10 % 10) << 8 | (i % 10) << 16;
  return digits;
}();

[[gnu::always_inline]] inline uint64_t six_digits(uint32_t value) {
  return kThreeDigits[value / 1000] | uint64_t{kThreeDigits[value % 1000]} << 24;
}

[[gnu::always_inline]] inline char* print_nine_digits(char* out, uint32_t value) {
  const uint64_t last = six_digits(value % 1'000'000);
  store(out, kThreeDigits[value / 1'000'000] | last << 24 | kEightZeros);
  out[8] = static_cast<char>('0' + (last >> 40));
  return out + 9;
}

[[gnu::noinline]] char* print_long_uint(char* out, uint64_t value) {
  out = print_uint(out, value / 1'000'000);
  store(out, six_digits(value % 1'000'000) | kEightZeros);
  return out + 6;
}

struct OctetText {
  char text[4];  // with a dot after the digits
  uint32_t size;
};

constexpr auto kOctetTexts = [] {
  std::array<OctetText, 256> texts{};
  for (int i = 0; i < 256; ++i) {
    OctetText& octet = texts[i];
    if (i >= 100) octet.text[octet.size++] = static_cast<char>('0' + i / 100);
    if (i >= 10) octet.text[octet.size++] = static_cast<char>('0' + i / 10 % 10);
    octet.text[octet.size++] = static_cast<char>('0' + i % 10);
    octet.text[octet.size++] = '.';
  }
  return texts;
}();

char* print_ipv4(char* out, uint32_t address) {
#pragma GCC unroll 4
  for (int shift = 24; shift >= 0; shift -= 8) {
    const OctetText& octet = kOctetTexts[address >> shift & 255];
    std::memcpy(out, octet.text, 4);
    out += octet.size;
  }
  return out - 1;
}

[[gnu::always_inline]] inline char* print_ipv6_group(char* out, uint32_t group) {
  const uint32_t digits = kHexDigits[group >> 12] | kHexDigits[group >> 8 & 15] << 8 |
                          kHexDigits[group >> 4 & 15] << 16 | kHexDigits[group & 15] << 24;
  const int leading_zeros = (std::countl_zero(group | 1) - 16) / 4;
  store(out, digits >> leading_zeros * 8);
  return out + 4 - leading_zeros;
}

// RFC 5952: the first of the longest runs of two or more zero groups becomes "::".
[[gnu::noinline]] char* print_ipv6(char* out, const Addr& address) {
  if (address.hi == 0 && address.lo >> 32 == 0xffff) {
    return print_ipv4(print_literal(out, "::ffff:"), static_cast<uint32_t>(address.lo));
  }
  uint16_t groups[8];
  unsigned zeros = 0;
#pragma GCC unroll 8
  for (int i = 0; i < 8; ++i) {
    groups[i] = static_cast<uint16_t>((i < 4 ? address.hi : address.lo) >> (48 - i % 4 * 16));
    zeros |= static_cast<unsigned>(groups[i] == 0) << i;
  }
  int run_start = 8;
  int run_size = 1;
  for (unsigned runs = zeros & zeros >> 1; runs; runs &= runs >> 1) {
    run_start = std::countr_zero(runs);
    ++run_size;
  }
  for (int i = 0; i < run_start; ++i) {
    out = print_ipv6_group(out, groups[i]);
    *out++ = ':';
  }
  if (run_start == 8) return out - 1;
  if (run_start == 0) *out++ = ':';
  for (int i = run_start + run_size; i < 8; ++i) {
    *out++ = ':';
    out = print_ipv6_group(out, groups[i]);
  }
  if (run_start + run_size == 8) *out++ = ':';
  return out;
}

char* print_endpoint(char* out, const Addr& address, uint16_t port) {
  if (!address.is_v4()) *out++ = '[';
  out = print_addr(out, address);
  if (!address.is_v4()) *out++ = ']';
  *out++ = ':';
  return print_uint(out, port);
}

}  // namespace

char* print_uint(char* out, uint64_t value) {
  if (value >= 1'000'000) return print_long_uint(out, value);
  // Lengths vary at random, so no branch depends on them.
  const uint64_t digits = six_digits(value);
  const int leading_zeros = std::countr_zero(digits | 1ULL << 40) / 8;
  store(out, (digits | kEightZeros) >> leading_zeros * 8);
  return out + 6 - leading_zeros;
}

char* print_int(char* out, int64_t value) {
  if (value >= 0) return print_uint(out, value);
  *out = '-';
  return print_uint(out + 1, -static_cast<uint64_t>(value));
}

char* print_float(char* out, double value) {
  if (std::isnan(value)) return print_literal(out, "nan");
  // As in JavaScript and Python, only extreme values get an exponent: 100000 is not "1e+05".
  const double size = std::abs(value);
  const bool is_plain = size == 0 || (size >= 1e-4 && size < 1e16);
  return std::to_chars(out, out + 64, value, is_plain ? std::chars_format::fixed : std::chars_format::scientific).ptr;
}

char* print_seconds(char* out, int64_t nanoseconds) {
  if (nanoseconds < 0) *out++ = '-';
  const uint64_t size = nanoseconds < 0 ? -static_cast<uint64_t>(nanoseconds) : nanoseconds;
  out = print_uint(out, size / kSecond);
  *out++ = '.';
  return print_nine_digits(out, size % kSecond);
}

char* print_addr(char* out, const Addr& address) {
  return address.is_v4() ? print_ipv4(out, static_cast<uint32_t>(address.lo)) : print_ipv6(out, address);
}

char* print_net(char* out, const Net& net) {
  out = print_addr(out, net.base);
  *out++ = '/';
  return print_uint(out, net.base.is_v4() ? net.bits - 96 : net.bits);
}

char* print_mac(char* out, int64_t mac) {
  for (int shift = 40; shift >= 0; shift -= 8) {
    *out++ = kHexDigits[mac >> (shift + 4) & 15];
    *out++ = kHexDigits[mac >> shift & 15];
    *out++ = ':';
  }
  return out - 1;
}

char* print_flow(char* out, const Flow& flow) {
  switch (flow.proto) {
    case 1: out = print_literal(out, "icmp"); break;
    case 6: out = print_literal(out, "tcp"); break;
    case 17: out = print_literal(out, "udp"); break;
    case 58: out = print_literal(out, "icmpv6"); break;
    case 132: out = print_literal(out, "sctp"); break;
    default: out = print_uint(out, flow.proto);
  }
  *out++ = ' ';
  out = print_endpoint(out, flow.low, flow.low_port);
  *out++ = '-';
  return print_endpoint(out, flow.high, flow.high_port);
}

char* print_hex(char* out, Bytes bytes) {
  for (size_t i = 0; i < bytes.size; ++i) {
    *out++ = kHexDigits[bytes[i] >> 4];
    *out++ = kHexDigits[bytes[i] & 15];
  }
  return out;
}

char* TimePrinter::print(char* out, int64_t time) {
  const int64_t remainder = time % kSecond;
  const int64_t second = time / kSecond - (remainder < 0);
  if (second != second_) move_to(second);
  std::memcpy(out, text_, 48);
  print_nine_digits(out + sizeof "1970-01-01T00:00:00", remainder < 0 ? remainder + kSecond : remainder);
  return out + size_;
}

void TimePrinter::move_to(int64_t second) {
  // Rows that are not in order of time mostly still are of one day.
  constexpr int64_t kDay = 86'400;
  const bool is_same_day = zone_.is_utc() && second >= 0 && second_ >= 0 && second / kDay == second_ / kDay;
  second_ = second;
  if (is_same_day) {
    const auto time = static_cast<uint32_t>(second % kDay);
    const uint64_t digits = six_digits(time / 3600 * 10'000 + time / 60 % 60 * 100 + time % 60) | kEightZeros;
    for (size_t i = 0; i < 3; ++i) store(text_ + sizeof "1970-01-01" + 3 * i, static_cast<uint16_t>(digits >> 16 * i));
    return;
  }
  constexpr int64_t kFirstSecond = std::numeric_limits<int64_t>::min() / kSecond;
  const int offset = static_cast<int>(zone_.offset_at(std::max(second, kFirstSecond) * kSecond) / kSecond / 60);
  const time_t local = second + offset * int64_t{60};
  tm parts{};
  gmtime_r(&local, &parts);
  size_ = strftime(text_, sizeof text_, "%Y-%m-%dT%H:%M:%S.000000000Z", &parts);
  if (zone_.is_utc()) return;
  --size_;
  size_ += snprintf(text_ + size_, sizeof text_ - size_, "%c%02d:%02d", offset < 0 ? '-' : '+', std::abs(offset) / 60,
                    std::abs(offset) % 60);
}

}  // namespace tq
