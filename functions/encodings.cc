// Hashes, and the encodings in which protocols carry text.
#include "functions/encodings.h"

#include <iconv.h>

#include <charconv>

#include "base/crypto.h"
#include "functions/lift.h"
#include "types/text.h"

namespace tq {
namespace {

bool define_hash(const char* signature, const char* help, HashKind kind) {
  const auto in_hex = [kind](Bytes message) {
    const std::string digest = hash_of(kind, message);
    const Bytes cell = Bytes::of(digest);
    std::string text;
    append_text(kBytes, &cell, text);
    return text;
  };
  return define(signature, help, {kBytes}, kString, in_hex, {.cost = 500});
}

class Utf16Decoder {
 public:
  explicit Utf16Decoder(const char* encoding) : converter_(iconv_open("UTF-8", encoding)) {
    if (reinterpret_cast<intptr_t>(converter_) == -1) throw RunError(std::string("cannot convert from ") + encoding);
  }
  Utf16Decoder(const Utf16Decoder&) = delete;
  ~Utf16Decoder() { iconv_close(converter_); }

  std::optional<std::string> decode(Bytes bytes) {
    std::string text(bytes.size / 2 * 3, '\0');
    char* in = const_cast<char*>(bytes.text().data());
    char* out = text.data();
    size_t in_left = bytes.size;
    size_t out_left = text.size();
    if (in_left) iconv(converter_, &in, &in_left, &out, &out_left);
    text.resize(text.size() - out_left);
    return in_left ? std::nullopt : std::optional(text);
  }

 private:
  iconv_t converter_;
};

// A plus is a space only in a query: after the `?`, or anywhere in text that is no path or URL.
std::string url_decoded(std::string_view text, bool keeps_plus) {
  const bool is_url = text.starts_with('/') || text.find("://") < text.find('=');
  const size_t query = keeps_plus ? text.npos : is_url ? text.find('?') : 0;
  std::string decoded;
  for (size_t i = 0; i < text.size(); ++i) {
    uint8_t byte = 0;
    const char* digits = text.data() + i + 1;
    const bool is_escape =
        text[i] == '%' && i + 2 < text.size() && std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2;
    decoded += is_escape ? static_cast<char>(byte) : text[i] == '+' && i >= query ? ' ' : text[i];
    if (is_escape) i += 2;
  }
  return decoded;
}

const bool kEncodingsDefined[] = {
    define_hash("md5(x)", "The MD5 hash of a string or bytes, in hex", HashKind::Md5),
    define_hash("sha1(x)", "The SHA-1 hash of a string or bytes, in hex", HashKind::Sha1),
    define_hash("sha256(x)", "The SHA-256 hash of a string or bytes, in hex", HashKind::Sha256),
    define("base64(x)", "A string or bytes, encoded in base64", {kBytes}, kString, [](Bytes x) { return to_base64(x); },
           {.cost = 100}),
    define("base64_decode(s)", "The bytes that base64 stands for; null if it is no base64", {kBytes}, kBytes,
           [](Bytes text) { return from_base64(text.text()); }, {.cost = 100}),
    define("utf16(x)",
           "The text in bytes of UTF-16, little-endian unless a mark says otherwise; null if it is malformed", {kBytes},
           kString, [](Bytes x) { return from_utf16(x); }, {.cost = 100}),
    define("url_decode(s)", "The text with each %XX decoded, and each + in its query as a space", {kBytes}, kString,
           [](Bytes text) { return url_decoded(text.text(), false); }, {.cost = 100}),
    define("percent_decode(s)", "The text with each %XX decoded", {kBytes}, kString,
           [](Bytes text) { return url_decoded(text.text(), true); }, {.cost = 100}),
};

}  // namespace

std::optional<std::string> from_utf16(Bytes bytes) {
  thread_local Utf16Decoder little("UTF-16LE");
  thread_local Utf16Decoder big("UTF-16BE");
  if (bytes.text().starts_with("\xfe\xff")) return big.decode(bytes.from(2));
  return little.decode(bytes.from(bytes.text().starts_with("\xff\xfe") ? 2 : 0));
}

}  // namespace tq
