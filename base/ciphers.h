// Ciphers, by OpenSSL. The first call loads it, and throws RunError if it cannot.
#pragma once

#include <span>
#include <string>

#include "base/crypto.h"

namespace tq {

std::string hmac(HashKind kind, Bytes key, Bytes data);
// HKDF-Expand-Label of RFC 8446, with no context, for no more bytes than the hash gives.
std::string expand_label(HashKind kind, Bytes secret, std::string_view label, size_t size);

enum class CipherKind : uint8_t {
  Aes128Gcm,
  Aes256Gcm,
  ChaCha20Poly1305,
  Aes128Ccm,
  Aes256Ccm,
  Aes128Cbc,
  Aes256Cbc,
  Aes128Ecb,
};
constexpr size_t kAesBlockSize = 16;

// The key and the block have 16 bytes.
std::string encrypt_aes128_block(Bytes key, Bytes block);

// For the ciphers that authenticate. The nonce has 12 bytes. Writes as many bytes to `plain` as `data` has, which are
// of no use unless it returns true.
bool open_sealed(CipherKind kind, const uint8_t* key, const uint8_t* nonce, Bytes associated, Bytes data, Bytes tag,
                 uint8_t* plain);
// For CBC. `data` is whole blocks, and its padding stays.
void decrypt_blocks(CipherKind kind, const uint8_t* key, const uint8_t* iv, Bytes data, uint8_t* plain);

// Encrypt and decrypt whole blocks in place, by a key that only this process has and that is never written to a disk.
void hide_secret(std::span<uint8_t> blocks);
void reveal_secret(std::span<uint8_t> blocks);

}  // namespace tq
