#include "connections/tls/record_cipher.h"

#include "protocols/application/tls/names.h"
#include "protocols/application/tls/syntax.h"

namespace tq {
namespace {

constexpr size_t kAeadNonceSize = 12;

size_t tls_hash_size(HashKind kind) { return kind == HashKind::Sha384 ? 48 : kind == HashKind::Sha256 ? 32 : 20; }

// What TLS 1.2 authenticates beside the content.
std::array<uint8_t, 13> numbered_header(Bytes record, uint64_t number, size_t size) {
  std::array<uint8_t, 13> header{};
  store(header.data(), __builtin_bswap64(number));
  std::copy_n(record.data, 3, &header[8]);
  store(&header[11], __builtin_bswap16(static_cast<uint16_t>(size)));
  return header;
}

}  // namespace

// A suite's name says all that is needed of it.
std::optional<CipherSuite> CipherSuite::of(uint16_t number) {
  static constexpr std::pair<std::string_view, CipherKind> kCiphers[] = {
      {"_AES_128_GCM", CipherKind::Aes128Gcm},
      {"_AES_256_GCM", CipherKind::Aes256Gcm},
      {"_AES_128_CCM", CipherKind::Aes128Ccm},
      {"_AES_256_CCM", CipherKind::Aes256Ccm},
      {"_AES_128_CBC", CipherKind::Aes128Cbc},
      {"_AES_256_CBC", CipherKind::Aes256Cbc},
      {"_CHACHA20_POLY1305", CipherKind::ChaCha20Poly1305}};
  const std::string_view name = known_tls_name("cipher", number);
  for (const auto& [part, cipher] : kCiphers) {
    if (name.find(part) == name.npos) continue;
    CipherSuite suite{.cipher = cipher, .hash = name.ends_with("SHA384") ? HashKind::Sha384 : HashKind::Sha256};
    suite.mac = name.ends_with("SHA") ? HashKind::Sha1 : suite.hash;
    suite.key_size = part.starts_with("_AES_128") ? 16 : 32;
    suite.tag_size = suite.is_cbc() ? tls_hash_size(suite.mac) : name.find("CCM_8") != name.npos ? 8 : 16;
    suite.is_13 = number >> 8 == 0x13;
    return suite;
  }
  return std::nullopt;
}

RecordCipher::RecordCipher(const CipherSuite& suite, Bytes secret) : suite_(suite) {
  secret = secret.first(sizeof hidden_.secret);
  std::copy_n(secret.data, secret.size, hidden_.secret);
  std::ranges::copy(expand_label(suite.hash, secret, "key", suite.key_size), hidden_.key);
  std::ranges::copy(expand_label(suite.hash, secret, "iv", kAeadNonceSize), hidden_.iv);
  hide_secret(hidden_.bytes());
}

RecordCipher::RecordCipher(const CipherSuite& suite, Bytes master, const TlsRandom& client, const TlsRandom& server,
                           bool is_client)
    : suite_(suite) {
  const size_t mac_size = suite.is_cbc() ? suite.tag_size : 0;
  const size_t iv_size = suite.is_cbc() ? 0 : kAeadNonceSize - suite.explicit_size();
  std::string seed = "key expansion";
  seed.append(server.begin(), server.end()).append(client.begin(), client.end());
  std::string block;
  for (std::string chain = seed; block.size() < 2 * (mac_size + suite.key_size + iv_size);) {
    chain = hmac(suite.hash, master, Bytes::of(chain));
    block += hmac(suite.hash, master, Bytes::of(chain + seed));
  }
  // Each part is there twice, the client's first.
  size_t at = 0;
  const auto take = [&](size_t size, uint8_t* into) {
    std::copy_n(block.data() + at + (is_client ? 0 : size), size, into);
    at += 2 * size;
  };
  take(mac_size, hidden_.secret);
  take(suite.key_size, hidden_.key);
  take(iv_size, hidden_.iv);
  hide_secret(hidden_.bytes());
}

RecordCipher::Keys RecordCipher::revealed() const {
  Keys keys = hidden_;
  reveal_secret(keys.bytes());
  return keys;
}

RecordCipher RecordCipher::updated() const {
  const size_t size = tls_hash_size(suite_.hash);
  return {suite_, Bytes::of(expand_label(suite_.hash, {revealed().secret, size}, "traffic upd", size))};
}

std::optional<size_t> RecordCipher::overhead() const {
  if (suite_.is_cbc()) return std::nullopt;
  return kTlsRecordHeader + suite_.explicit_size() + suite_.tag_size + suite_.is_13;
}

std::optional<Bytes> RecordCipher::open_aead(const Keys& keys, Bytes record, uint64_t number, uint8_t* plain) const {
  const Bytes body = record.from(kTlsRecordHeader + suite_.explicit_size());
  if (body.size < suite_.tag_size) return std::nullopt;
  const Bytes data = body.first(body.size - suite_.tag_size);
  auto nonce = load<std::array<uint8_t, kAeadNonceSize>>(keys.iv);
  const uint64_t counter =
      suite_.explicit_size() ? load<uint64_t>(record.data + kTlsRecordHeader) : __builtin_bswap64(number);
  store(&nonce[4], load<uint64_t>(&nonce[4]) ^ counter);
  const auto header = numbered_header(record, number, data.size);
  const Bytes associated = suite_.is_13 ? record.first(kTlsRecordHeader) : Bytes{header.data(), header.size()};
  if (!open_sealed(suite_.cipher, keys.key, nonce.data(), associated, data, body.from(data.size), plain))
    return std::nullopt;
  return Bytes{plain, data.size};
}

std::optional<Bytes> RecordCipher::open_cbc(const Keys& keys, Bytes record, uint64_t number, uint8_t* plain) const {
  // Takes the MAC off the end.
  const auto verify = [&](Bytes& bytes) {
    if (bytes.size < suite_.tag_size) return false;
    const Bytes mac = bytes.from(bytes.size - suite_.tag_size);
    bytes.size -= mac.size;
    const auto header = numbered_header(record, number, bytes.size);
    std::string text(header.begin(), header.end());
    return hmac(suite_.mac, {keys.secret, suite_.tag_size}, Bytes::of(text.append(bytes.text()))) == mac.text();
  };
  Bytes body = record.from(kTlsRecordHeader);
  if ((suite_.encrypts_first && !verify(body)) || body.size < 2 * kAesBlockSize || body.size % kAesBlockSize)
    return std::nullopt;
  Bytes content{plain, body.size - kAesBlockSize};
  decrypt_blocks(suite_.cipher, keys.key, body.data, body.from(kAesBlockSize), plain);
  const uint8_t padding = content[content.size - 1];
  if (padding >= content.size) return std::nullopt;
  content.size -= padding + 1;
  if (std::count(plain + content.size, plain + content.size + padding, padding) != padding) return std::nullopt;
  return suite_.encrypts_first || verify(content) ? std::optional(content) : std::nullopt;
}

std::optional<RecordCipher::Opened> RecordCipher::open(Bytes record, size_t passed, uint8_t* plain) {
  const Keys keys = revealed();
  for (uint64_t number = next_; number <= next_ + passed; ++number) {
    const std::optional<Bytes> content =
        suite_.is_cbc() ? open_cbc(keys, record, number, plain) : open_aead(keys, record, number, plain);
    if (!content) continue;
    // In TLS 1.3 the true type follows the content, and zeros may follow that.
    const size_t end = suite_.is_13 ? content->text().find_last_not_of('\0') : content->size;
    if (end == std::string_view::npos) return std::nullopt;
    next_ = number + 1;
    return Opened{suite_.is_13 ? (*content)[end] : record[0], content->first(end)};
  }
  return std::nullopt;
}

}  // namespace tq
