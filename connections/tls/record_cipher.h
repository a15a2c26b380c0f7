// Opens the records that one end of a TLS connection sends under one key (RFC 5246, 5288, 6655, 7366, 7905 and 8446).
#pragma once

#include <optional>

#include "base/ciphers.h"
#include "connections/tls/key_log.h"

namespace tq {

struct CipherSuite {
  // Nothing for one that cannot be decrypted.
  static std::optional<CipherSuite> of(uint16_t number);

  bool is_cbc() const { return cipher == CipherKind::Aes128Cbc || cipher == CipherKind::Aes256Cbc; }
  // The bytes of the nonce that each record carries.
  size_t explicit_size() const { return is_13 || cipher == CipherKind::ChaCha20Poly1305 ? 0 : is_cbc() ? 16 : 8; }

  CipherKind cipher{};
  HashKind hash{};  // that derives keys
  HashKind mac{};   // with CBC
  uint8_t key_size = 0;
  uint8_t tag_size = 0;  // or the MAC's
  bool is_13 = false;
  bool encrypts_first = false;  // the MAC is of the encrypted bytes
};

// Its keys are hidden, so it may lie in memory that is paged to disk.
class RecordCipher {
 public:
  struct Opened {
    uint8_t type;
    Bytes content;
  };

  // TLS 1.3, from a traffic secret.
  RecordCipher(const CipherSuite& suite, Bytes secret);
  // TLS 1.2.
  RecordCipher(const CipherSuite& suite, Bytes master, const TlsRandom& client, const TlsRandom& server,
               bool is_client);

  // What follows a KeyUpdate.
  RecordCipher updated() const;
  // Tries the next number, and up to `passed` after it. `record` is whole, and `plain` has room for it. Nothing unless
  // the record is authentic.
  std::optional<Opened> open(Bytes record, size_t passed, uint8_t* plain);

  uint64_t next_number() const { return next_; }
  // How much larger a record is than its content; nothing if that varies.
  std::optional<size_t> overhead() const;

 private:
  struct Keys {
    uint8_t secret[48];  // TLS 1.3's, or the key of the MAC
    uint8_t key[32];
    uint8_t iv[16];

    std::span<uint8_t> bytes() { return {secret, sizeof *this}; }
  };

  Keys revealed() const;
  std::optional<Bytes> open_aead(const Keys& keys, Bytes record, uint64_t number, uint8_t* plain) const;
  std::optional<Bytes> open_cbc(const Keys& keys, Bytes record, uint64_t number, uint8_t* plain) const;

  CipherSuite suite_;
  Keys hidden_{};
  uint64_t next_ = 0;
};

}  // namespace tq
