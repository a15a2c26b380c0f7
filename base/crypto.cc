#include "base/crypto.h"

#include <openssl/evp.h>

#include <algorithm>

namespace tq {

const SharedLibrary& libcrypto() {
  static const SharedLibrary library("libcrypto.so.3", 5 << 20);
  return library;
}

std::string hash_of(HashKind kind, Bytes message) {
  const auto fetch = [](const char* name) { return TQ_SYMBOL(libcrypto(), EVP_MD_fetch)(nullptr, name, nullptr); };
  static const EVP_MD* const methods[] = {fetch("MD5"), fetch("SHA1"), fetch("SHA256"), fetch("SHA384")};
  const EVP_MD* method = methods[static_cast<size_t>(kind)];
  uint8_t digest[EVP_MAX_MD_SIZE];
  unsigned size = 0;
  if (!method || !TQ_SYMBOL(libcrypto(), EVP_Digest)(message.data, message.size, digest, &size, method, nullptr)) {
    throw RunError("OpenSSL cannot compute a hash that this query needs");
  }
  return std::string(Bytes{digest, size}.text());
}

std::string to_base64(Bytes bytes) {
  std::string text((bytes.size + 2) / 3 * 4, '\0');
  TQ_SYMBOL(libcrypto(), EVP_EncodeBlock)
  (reinterpret_cast<uint8_t*>(text.data()), bytes.data, static_cast<int>(bytes.size));
  return text;
}

std::optional<std::string> from_base64(std::string_view text) {
  std::string plain;
  for (const char c : text) {
    if (!std::isspace(static_cast<uint8_t>(c))) plain += c == '-' ? '+' : c == '_' ? '/' : c;
  }
  plain.erase(plain.find_last_not_of('=') + 1);
  if (plain.size() % 4 == 1 || plain.find('=') != plain.npos) return std::nullopt;
  const size_t size = plain.size() * 3 / 4;
  plain.resize(round_up(plain.size(), 4), '=');
  std::string bytes(plain.size(), '\0');
  const int written = TQ_SYMBOL(libcrypto(), EVP_DecodeBlock)(reinterpret_cast<uint8_t*>(bytes.data()),
                                                              Bytes::of(plain).data, static_cast<int>(plain.size()));
  return written < 0 ? std::nullopt : std::optional(bytes.substr(0, size));
}

}  // namespace tq
