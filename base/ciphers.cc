#include "base/ciphers.h"

#include <fmt/core.h>
#include <openssl/evp.h>
#include <unistd.h>

#include <array>
#include <memory>

namespace tq {
namespace {

constexpr const char* kCipherNames[] = {"AES-128-GCM", "AES-256-GCM", "ChaCha20-Poly1305", "AES-128-CCM",
                                        "AES-256-CCM", "AES-128-CBC", "AES-256-CBC",       "AES-128-ECB"};

class CipherContext {
 public:
  // The first call for an object chooses its cipher.
  EVP_CIPHER_CTX* get(CipherKind kind, bool encrypts, const uint8_t* key = nullptr) {
    if (context_) return context_.get();
    const char* name = kCipherNames[static_cast<size_t>(kind)];
    EVP_CIPHER* cipher = TQ_SYMBOL(libcrypto(), EVP_CIPHER_fetch)(nullptr, name, nullptr);
    if (!cipher) throw RunError(fmt::format("this system's OpenSSL does not offer {}", name));
    Owner made(TQ_SYMBOL(libcrypto(), EVP_CIPHER_CTX_new)(), TQ_SYMBOL(libcrypto(), EVP_CIPHER_CTX_free));
    const bool is_made =
        made && TQ_SYMBOL(libcrypto(), EVP_CipherInit_ex2)(made.get(), cipher, key, nullptr, encrypts, nullptr);
    TQ_SYMBOL(libcrypto(), EVP_CIPHER_free)(cipher);
    if (!is_made) throw std::bad_alloc();
    if (kind >= CipherKind::Aes128Cbc) TQ_SYMBOL(libcrypto(), EVP_CIPHER_CTX_set_padding)(made.get(), 0);
    context_ = std::move(made);
    return context_.get();
  }

 private:
  using Owner = std::unique_ptr<EVP_CIPHER_CTX, void (*)(EVP_CIPHER_CTX*)>;
  Owner context_{nullptr, nullptr};
};

// One for each thread and cipher, since making one costs more than a packet's worth of work.
EVP_CIPHER_CTX* decrypting_context(CipherKind kind) {
  thread_local CipherContext contexts[std::size(kCipherNames)];
  return contexts[static_cast<size_t>(kind)].get(kind, false);
}

bool set_cipher_key(EVP_CIPHER_CTX* context, const uint8_t* key, const uint8_t* iv) {
  return TQ_SYMBOL(libcrypto(), EVP_CipherInit_ex2)(context, nullptr, key, iv, -1, nullptr);
}

bool run_cipher(EVP_CIPHER_CTX* context, Bytes in, uint8_t* out) {
  int size = 0;
  return TQ_SYMBOL(libcrypto(), EVP_CipherUpdate)(context, out, &size, in.data, static_cast<int>(in.size)) > 0;
}

void apply_process_key(std::span<uint8_t> blocks, bool encrypts) {
  static const auto key = [] {
    std::array<uint8_t, kAesBlockSize> random{};
    if (getentropy(random.data(), random.size()) != 0) throw RunError("the system gives no random bytes");
    return random;
  }();
  thread_local CipherContext contexts[2];
  run_cipher(contexts[encrypts].get(CipherKind::Aes128Ecb, encrypts, key.data()), {blocks.data(), blocks.size()},
             blocks.data());
}

}  // namespace

// By RFC 2104's definition. OpenSSL's own HMAC looks its hash up by name at each call, which takes five times as long.
std::string hmac(HashKind kind, Bytes key, Bytes data) {
  const size_t block_size = kind == HashKind::Sha384 ? 128 : 64;
  const std::string block = key.size > block_size ? hash_of(kind, key) : std::string(key.text());
  const auto hash_after_key = [&](char pad, std::string_view rest) {
    std::string text(block_size, pad);
    for (size_t i = 0; i < block.size(); ++i) text[i] = static_cast<char>(text[i] ^ block[i]);
    return hash_of(kind, Bytes::of(text.append(rest)));
  };
  return hash_after_key(0x5c, hash_after_key(0x36, data.text()));
}

std::string expand_label(HashKind kind, Bytes secret, std::string_view label, size_t size) {
  std::string info{0, static_cast<char>(size), static_cast<char>(6 + label.size())};
  info.append("tls13 ").append(label).append({0, 1});
  return hmac(kind, secret, Bytes::of(info)).substr(0, size);
}

std::string encrypt_aes128_block(Bytes key, Bytes block) {
  thread_local CipherContext owner;
  EVP_CIPHER_CTX* context = owner.get(CipherKind::Aes128Ecb, true);
  uint8_t encrypted[2 * kAesBlockSize];
  set_cipher_key(context, key.data, nullptr);
  run_cipher(context, block.first(kAesBlockSize), encrypted);
  return std::string(Bytes{encrypted, kAesBlockSize}.text());
}

bool open_sealed(CipherKind kind, const uint8_t* key, const uint8_t* nonce, Bytes associated, Bytes data, Bytes tag,
                 uint8_t* plain) {
  constexpr size_t kNonceSize = 12;
  EVP_CIPHER_CTX* context = decrypting_context(kind);
  const auto control = [context](int what, size_t size, const uint8_t* bytes) {
    return TQ_SYMBOL(libcrypto(), EVP_CIPHER_CTX_ctrl)(context, what, static_cast<int>(size),
                                                       const_cast<uint8_t*>(bytes)) > 0;
  };
  // CCM must know all the sizes first, and checks the tag as it decrypts.
  if (kind == CipherKind::Aes128Ccm || kind == CipherKind::Aes256Ccm) {
    return control(EVP_CTRL_AEAD_SET_IVLEN, kNonceSize, nullptr) &&
           control(EVP_CTRL_AEAD_SET_TAG, tag.size, tag.data) && set_cipher_key(context, key, nonce) &&
           run_cipher(context, {nullptr, data.size}, nullptr) && run_cipher(context, associated, nullptr) &&
           run_cipher(context, data, plain);
  }
  int size = 0;
  return set_cipher_key(context, key, nonce) && run_cipher(context, associated, nullptr) &&
         run_cipher(context, data, plain) && control(EVP_CTRL_AEAD_SET_TAG, tag.size, tag.data) &&
         TQ_SYMBOL(libcrypto(), EVP_CipherFinal_ex)(context, plain, &size) > 0;
}

void decrypt_blocks(CipherKind kind, const uint8_t* key, const uint8_t* iv, Bytes data, uint8_t* plain) {
  EVP_CIPHER_CTX* context = decrypting_context(kind);
  if (!set_cipher_key(context, key, iv) || !run_cipher(context, data, plain)) throw RunError("OpenSSL cannot decrypt");
}

void hide_secret(std::span<uint8_t> blocks) { apply_process_key(blocks, true); }
void reveal_secret(std::span<uint8_t> blocks) { apply_process_key(blocks, false); }

}  // namespace tq
