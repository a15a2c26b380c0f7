// Fingerprints of hellos: JA3 and JA3S, by Salesforce, and JA4 for TLS clients, by FoxIO.
#include <fmt/format.h>

#include "base/crypto.h"
#include "protocols/application/tls/syntax.h"
#include "protocols/declare.h"

namespace tq {
namespace {

using Numbers = std::vector<uint16_t>;

Numbers numbers_less_grease(Bytes pairs) {
  Numbers numbers;
  for (; pairs.has(0, 2); pairs = pairs.from(2)) {
    if (!is_grease(load_be16(pairs.data))) numbers.push_back(load_be16(pairs.data));
  }
  return numbers;
}

Numbers extensions_less_grease(const TlsHello& hello) {
  Numbers types;
  for (Bytes rest = hello.extensions; rest.has(0, 4); rest = rest.from(4 + load_be16(rest.data + 2))) {
    if (!is_grease(load_be16(rest.data))) types.push_back(load_be16(rest.data));
  }
  return types;
}

// The list in an extension, whose length has `width` bytes.
Bytes list_in(const TlsHello& hello, int type, size_t width) {
  Bytes value = hello.extension(type).value_or(Bytes{});
  return take_tls_vector(value, width);
}

std::string hash_in_hex(HashKind kind, Bytes text) {
  const std::string hash = hash_of(kind, text);
  return fmt::format("{:02x}", fmt::join(std::span(Bytes::of(hash).data, hash.size()), ""));
}

// A hello that is cut would give another's fingerprint, and so would one that was in SSL 2's form.
std::optional<std::string> ja3_text(Bytes bytes, int64_t type) {
  constexpr int kGroups = 10;
  constexpr int kPointFormats = 11;
  const TlsHello hello(bytes);
  if (!hello.is_whole || hello.ends_at_suites || bytes[0] != type) return std::nullopt;
  std::string text = fmt::format("{},{},{}", hello.version, fmt::join(numbers_less_grease(hello.cipher_suites), "-"),
                                 fmt::join(extensions_less_grease(hello), "-"));
  if (!hello.is_client) return text;
  const Bytes formats = list_in(hello, kPointFormats, 1);
  return text + fmt::format(",{},{}", fmt::join(numbers_less_grease(list_in(hello, kGroups, 2)), "-"),
                            fmt::join(std::span(formats.data, formats.size), "-"));
}

std::string_view ja4_version(uint16_t version) {
  static constexpr std::pair<uint16_t, std::string_view> kNames[] = {{0x304, "13"},  {0x303, "12"},  {0x302, "11"},
                                                                     {0x301, "10"},  {0x300, "s3"},  {2, "s2"},
                                                                     {0xfeff, "d1"}, {0xfefd, "d2"}, {0xfefc, "d3"}};
  const auto* found = std::ranges::find(kNames, version, &std::pair<uint16_t, std::string_view>::first);
  return found == std::end(kNames) ? "00" : found->second;
}

// The first and last characters of the first name, or if either is no letter or digit, those of its hex.
std::string ja4_alpn(Bytes names) {
  const Bytes name = take_tls_vector(names, 1);
  if (name.empty()) return "00";
  const uint8_t first = name[0];
  const uint8_t last = name[name.size - 1];
  const auto is_plain = [](uint8_t c) { return (c >= '0' && c <= '9') || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z'); };
  if (is_plain(first) && is_plain(last)) return {static_cast<char>(first), static_cast<char>(last)};
  return fmt::format("{:x}{:x}", first >> 4, last & 15);
}

std::optional<std::string> ja4(Bytes bytes, Bytes transport) {
  constexpr uint16_t kServerName = 0;
  constexpr uint16_t kSignatureAlgorithms = 13;
  constexpr uint16_t kAlpn = 16;
  constexpr uint16_t kSupportedVersions = 43;
  const TlsHello hello(bytes);
  if (!hello.is_whole || hello.ends_at_suites || !hello.is_client) return std::nullopt;
  Numbers ciphers = numbers_less_grease(hello.cipher_suites);
  Numbers extensions = extensions_less_grease(hello);
  const Numbers versions = numbers_less_grease(list_in(hello, kSupportedVersions, 1));
  // DTLS counts its versions downwards.
  const uint16_t version = versions.empty()             ? hello.version
                           : hello.version >> 8 == 0xfe ? std::ranges::min(versions)
                                                        : std::ranges::max(versions);
  const std::string start = fmt::format("{}{}{}{:02}{:02}{}", transport.text(), ja4_version(version),
                                        hello.extension(kServerName) ? 'd' : 'i', std::min<size_t>(ciphers.size(), 99),
                                        std::min<size_t>(extensions.size(), 99), ja4_alpn(list_in(hello, kAlpn, 2)));
  std::erase_if(extensions, [](uint16_t type) { return type == kServerName || type == kAlpn; });
  std::ranges::sort(ciphers);
  std::ranges::sort(extensions);
  const auto in_hex = [](const Numbers& numbers) { return fmt::format("{:04x}", fmt::join(numbers, ",")); };
  const auto hashed = [](const std::string& text) {
    return text.empty() ? std::string(12, '0') : hash_in_hex(HashKind::Sha256, Bytes::of(text)).substr(0, 12);
  };
  const Numbers signatures = numbers_less_grease(list_in(hello, kSignatureAlgorithms, 2));
  return fmt::format("{}_{}_{}", start, hashed(in_hex(ciphers)),
                     hashed(in_hex(extensions) + (signatures.empty() ? "" : "_" + in_hex(signatures))));
}

const bool kFingerprintsDefined[] = {
    define("_ja3", "", {kBytes, kInt}, kString, [](Bytes hello, int64_t type) { return ja3_text(hello, type); },
           {.cost = 1000}),
    define("_ja4", "", {kBytes, kString}, kString, [](Bytes hello, Bytes transport) { return ja4(hello, transport); },
           {.cost = 2500}),
    define("_md5_text", "", {kString}, kString, [](Bytes text) { return hash_in_hex(HashKind::Md5, text); },
           {.cost = 500}),
};

}  // namespace
}  // namespace tq
