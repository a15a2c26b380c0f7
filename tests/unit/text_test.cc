// Values as text, and back.
#include "types/text.h"

#include <arpa/inet.h>

#include <catch2/catch.hpp>
#include <random>

namespace tq {
namespace {

std::string reprinted(Kind kind, std::string_view text, const TimeZone& zone = {}) {
  const auto value = parse_value(type_of(kind), text, zone);
  return value ? to_text(*value) : "refused";
}

TEST_CASE("integers print as the C library prints them") {
  std::mt19937_64 random(1);
  for (int i = 0; i < 20000; ++i) {
    const int64_t value = static_cast<int64_t>(random()) >> i % 64;
    REQUIRE(to_text(Value::integer(value)) == std::to_string(value));
  }
  CHECK(to_text(Value::integer(INT64_MIN)) == "-9223372036854775808");
}

TEST_CASE("IPv6 addresses print as inet_ntop prints them, for every pattern of zero groups") {
  for (int zeros = 0; zeros < 256; ++zeros) {
    // The C library prints ::a.b.c.d for these, a form that RFC 4291 deprecates.
    if ((zeros & 0x7f) == 0x3f) continue;
    uint16_t groups[8];
    for (int i = 0; i < 8; ++i) groups[i] = zeros >> i & 1 ? 0 : htons(0xabcd >> i % 4 * 4);
    char expected[INET6_ADDRSTRLEN];
    inet_ntop(AF_INET6, groups, expected, sizeof expected);
    CHECK(reprinted(Kind::Addr, expected) == expected);
  }
  CHECK(reprinted(Kind::Addr, "::FFFF:a00:1") == "::ffff:10.0.0.1");
}

TEST_CASE("literals are read whole, or refused") {
  CHECK(reprinted(Kind::Int, "1_000") == "1000");
  CHECK(reprinted(Kind::Int, "-0x12") == "-18");
  CHECK(reprinted(Kind::Int, "1.5KiB") == "1536");
  CHECK(reprinted(Kind::UInt, "18446744073709551615") == "18446744073709551615");
  for (const char* text : {"", "1.5", "1_", "9223372036854775808", "12 ", "0x", "4kb"}) {
    CHECK(reprinted(Kind::Int, text) == "refused");
  }
  CHECK(reprinted(Kind::Float, "1e5") == "100000");
  CHECK(reprinted(Kind::Float, "nan") == "refused");
  CHECK(reprinted(Kind::Duration, "-1.5ms") == "-0.001500000");
  CHECK(reprinted(Kind::Duration, "5min") == "refused");
  CHECK(reprinted(Kind::Net, "10.1.2.3/8") == "10.0.0.0/8");
  CHECK(reprinted(Kind::Net, "10.0.0.0/33") == "refused");
  CHECK(reprinted(Kind::Mac, "00-1B-21-3C-9D-F8") == "00:1b:21:3c:9d:f8");
  CHECK(reprinted(Kind::Flow, "tcp [::2]:1-[::1]:2") == "tcp [::1]:2-[::2]:1");
}

TEST_CASE("times take offsets and zones") {
  CHECK(reprinted(Kind::Time, "2023-11-14T23:13:20.5+01:00") == "2023-11-14T22:13:20.500000000Z");
  CHECK(reprinted(Kind::Time, "1969-12-31T23:59:59.25Z") == "1969-12-31T23:59:59.250000000Z");
  CHECK(reprinted(Kind::Time, "2023-02-29") == "refused");
  CHECK(reprinted(Kind::Time, "2300-01-01") == "refused");
  const TimeZone paris = TimeZone::named("Europe/Paris");
  CHECK(reprinted(Kind::Time, "2023-07-01", paris) == "2023-06-30T22:00:00.000000000Z");
  CHECK(reprinted(Kind::Time, "2023-03-26T02:30:00", paris) == "2023-03-26T01:00:00.000000000Z");  // skipped
  CHECK(reprinted(Kind::Time, "2023-10-29T02:30:00", paris) == "2023-10-29T00:30:00.000000000Z");  // repeated
}

}  // namespace
}  // namespace tq
