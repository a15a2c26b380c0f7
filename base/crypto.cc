#include "base/crypto.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <openssl/evp.h>

#include <memory>

#include "base/error.h"

namespace tq {
namespace {

constexpr size_t kAesBlockSize = 16;

template <class T>
T* offered(T* algorithm, const char* name) {
  if (!algorithm) throw RunError(fmt::format("this system's OpenSSL does not offer {}", name));
  return algorithm;
}

const EVP_MD* algorithm_of(HashKind kind) {
  // These hashes name things, so they are allowed where only approved ones may protect them.
  const auto fetch = [](const char* name) { return offered(TQ_CRYPTO(EVP_MD_fetch)(nullptr, name, "-fips"), name); };
  if (kind == HashKind::Md5) {
    static const EVP_MD* md5 = fetch("MD5");
    return md5;
  }
  static const EVP_MD* const shas[] = {fetch("SHA1"), fetch("SHA256")};
  return shas[kind == HashKind::Sha256];
}

const EVP_CIPHER* fetch_cipher(const char* name) {
  return offered(TQ_CRYPTO(EVP_CIPHER_fetch)(nullptr, name, nullptr), name);
}

// One for each thread and cipher, since making one costs more than a packet's worth of work.
using CipherContext = std::unique_ptr<EVP_CIPHER_CTX, void (*)(EVP_CIPHER_CTX*)>;
CipherContext make_context(const EVP_CIPHER* cipher, bool encrypts) {
  CipherContext context(TQ_CRYPTO(EVP_CIPHER_CTX_new)(), TQ_CRYPTO(EVP_CIPHER_CTX_free));
  if (!context || !TQ_CRYPTO(EVP_CipherInit_ex2)(context.get(), cipher, nullptr, nullptr, encrypts, nullptr))
    throw std::bad_alloc();
  return context;
}

uint8_t* bytes_in(std::string& text) { return reinterpret_cast<uint8_t*>(text.data()); }

}  // namespace

void* find_in_libcrypto(const char* name) {
  static void* const library = dlopen("libcrypto.so.3", RTLD_LAZY | RTLD_LOCAL);
  void* function = library ? dlsym(library, name) : nullptr;
  if (!function)
    throw RunError(
        "this query needs OpenSSL 3, but libcrypto.so.3 cannot be loaded\nhint: install the package libssl3");
  return function;
}

std::string hash_of(HashKind kind, Bytes data) {
  uint8_t hash[EVP_MAX_MD_SIZE];
  unsigned size = 0;
  if (!TQ_CRYPTO(EVP_Digest)(data.data, data.size, hash, &size, algorithm_of(kind), nullptr)) throw std::bad_alloc();
  return std::string(Bytes{hash, size}.text());
}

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

std::string to_hex(Bytes bytes) {
  std::string text;
  for (size_t i = 0; i < bytes.size; ++i)
    text += {"0123456789abcdef"[bytes[i] >> 4], "0123456789abcdef"[bytes[i] & 15]};
  return text;
}

std::string to_base64(Bytes bytes) {
  std::string text((bytes.size + 2) / 3 * 4 + 1, 0);
  text.resize(TQ_CRYPTO(EVP_EncodeBlock)(bytes_in(text), bytes.data, static_cast<int>(bytes.size)));
  return text;
}

std::string encrypt_aes128_block(Bytes key, Bytes block) {
  static const EVP_CIPHER* cipher = fetch_cipher("AES-128-ECB");
  thread_local const CipherContext context = make_context(cipher, true);
  std::string encrypted(2 * kAesBlockSize, 0);
  int size = 0;
  TQ_CRYPTO(EVP_CipherInit_ex2)(context.get(), nullptr, key.data, nullptr, 1, nullptr);
  TQ_CRYPTO(EVP_CipherUpdate)(context.get(), bytes_in(encrypted), &size, block.data, kAesBlockSize);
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
  const auto update = TQ_CRYPTO(EVP_CipherUpdate);
  int size = 0;
  const bool is_authentic = TQ_CRYPTO(EVP_CipherInit_ex2)(context, nullptr, key.data, nonce.data, 0, nullptr) &&
                            update(context, nullptr, &size, associated.data, static_cast<int>(associated.size)) &&
                            update(context, bytes_in(plain), &size, sealed.data, static_cast<int>(plain.size())) &&
                            TQ_CRYPTO(EVP_CIPHER_CTX_ctrl)(context, EVP_CTRL_AEAD_SET_TAG, kAesBlockSize, tag.data()) &&
                            TQ_CRYPTO(EVP_CipherFinal_ex)(context, bytes_in(tag), &size);
  return is_authentic ? std::optional(std::move(plain)) : std::nullopt;
}

}  // namespace tq
