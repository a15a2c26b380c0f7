// What a record cipher leaves in memory.
#include "connections/tls/record_cipher.h"

#include <catch2/catch.hpp>

namespace tq {
namespace {

// The server's handshake secret in section 3 of RFC 8448, and what is derived from it.
TEST_CASE("a record cipher's memory, which may be paged to disk, has none of its secrets") {
  using namespace std::string_view_literals;
  constexpr auto kSecret =
      "\xb6\x7b\x7d\x69\x0c\xc1\x6c\x4e\x75\xe5\x42\x13\xcb\x2d\x37\xb4\xe9\xc9\x12\xbc\xde\xd9\x10\x5d\x42\xbe\xfd\x59"
      "\xd3\x91\xad\x38"sv;
  constexpr auto kKey = "\x3f\xce\x51\x60\x09\xc2\x17\x27\xd0\xf2\xe4\xe8\x6e\xe4\x03\xbc"sv;
  constexpr auto kIv = "\x5d\x31\x3e\xb2\x67\x12\x76\xee\x13\x00\x0b\x30"sv;
  CHECK(expand_label(HashKind::Sha256, Bytes::of(kSecret), "key", kKey.size()) == kKey);
  CHECK(expand_label(HashKind::Sha256, Bytes::of(kSecret), "iv", kIv.size()) == kIv);

  const RecordCipher cipher(CipherSuite::of(0x1301).value_or(CipherSuite{}), Bytes::of(kSecret));
  const std::string_view memory(reinterpret_cast<const char*>(&cipher), sizeof cipher);
  for (const std::string_view hidden : {kSecret, kKey, kIv}) CHECK(memory.find(hidden.substr(0, 8)) == memory.npos);
}

}  // namespace
}  // namespace tq
