#include "base/ciphers.h"

#include <fmt/core.h>
#include <openssl/evp.h>

#include <memory>

#include "base/crypto.h"

namespace tq {
namespace {

constexpr size_t kAesBlockSize = 16;

const EVP_CIPHER* fetch_cipher(const char* name) {
  const EVP_CIPHER* cipher = TQ_SYMBOL(libcrypto(), EVP_CIPHER_fetch)(nullptr, name, nullptr);
  if (!cipher) throw RunError(fmt::format("this system's OpenSSL does not offer {}", name));
  return cipher;
}

// One for each thread and cipher, since making one costs more than a packet's worth of work.
using CipherContext = std::unique_ptr<EVP_CIPHER_CTX, void (*)(EVP_CIPHER_CTX*)>;
CipherContext make_context(const EVP_CIPHER* cipher, bool encrypts) {
  CipherContext context(TQ_SYMBOL(libcrypto(), EVP_CIPHER_CTX_new)(), TQ_SYMBOL(libcrypto(), EVP_CIPHER_CTX_free));
  if (!context ||
      !TQ_SYMBOL(libcrypto(), EVP_CipherInit_ex2)(context.get(), cipher, nullptr, nullptr, encrypts, nullptr))
    throw std::bad_alloc();
  return context;
}

uint8_t* bytes_in(std::string& text) { return reinterpret_cast<uint8_t*>(text.data()); }

}  // namespace

// By RFC 2104's definition. OpenSSL's own HMAC looks its hash up by name at each call, which takes five times as long.
std::string hmac_sha256(Bytes key, Bytes data) {
  constexpr size_t kBlockSize = 64;
  const auto hash_after_key = [block = key.size > kBlockSize
                                           ? hash_of(HashKind::Sha256, key)
                                           : std::string(key.text())](char pad, std::string_view rest) {
    std::string text(kBlockSize, pad);
    for (size_t i = 0; i < block.size(); ++i) text[i] = static_cast<char>(text[i] ^ block[i]);
    return hash_of(HashKind::Sha256, Bytes::of(text.append(rest)));
  };
  return hash_after_key(0x5c, hash_after_key(0x36, data.text()));
}

std::string encrypt_aes128_block(Bytes key, Bytes block) {
  static const EVP_CIPHER* cipher = fetch_cipher("AES-128-ECB");
  thread_local const CipherContext context = make_context(cipher, true);
  std::string encrypted(2 * kAesBlockSize, 0);
  int size = 0;
  TQ_SYMBOL(libcrypto(), EVP_CipherInit_ex2)(context.get(), nullptr, key.data, nullptr, 1, nullptr);
  TQ_SYMBOL(libcrypto(), EVP_CipherUpdate)(context.get(), bytes_in(encrypted), &size, block.data, kAesBlockSize);
  encrypted.resize(kAesBlockSize);
  return encrypted;
}

std::optional<std::string> open_aes128_gcm(Bytes key, Bytes nonce, Bytes associated, Bytes sealed) {
  static const EVP_CIPHER* cipher = fetch_cipher("AES-128-GCM");
  thread_local const CipherContext owner = make_context(cipher, false);
  if (sealed.size < kAesBlockSize) return std::nullopt;
  EVP_CIPHER_CTX* context = owner.get();
  std::string plain(sealed.size - kAesBlockSize, 0);
  std::string tag(sealed.from(plain.size()).text());
  const auto update = TQ_SYMBOL(libcrypto(), EVP_CipherUpdate);
  int size = 0;
  const bool is_authentic =
      TQ_SYMBOL(libcrypto(), EVP_CipherInit_ex2)(context, nullptr, key.data, nonce.data, 0, nullptr) &&
      update(context, nullptr, &size, associated.data, static_cast<int>(associated.size)) &&
      update(context, bytes_in(plain), &size, sealed.data, static_cast<int>(plain.size())) &&
      TQ_SYMBOL(libcrypto(), EVP_CIPHER_CTX_ctrl)(context, EVP_CTRL_AEAD_SET_TAG, kAesBlockSize, tag.data()) &&
      TQ_SYMBOL(libcrypto(), EVP_CipherFinal_ex)(context, bytes_in(tag), &size);
  return is_authentic ? std::optional(std::move(plain)) : std::nullopt;
}

}  // namespace tq
