#include "protocols/application/tls/syntax.h"

namespace tq {
namespace {

// Whether as much of the record as there is could be of a ClientHello.
bool may_hold_client_hello(Bytes record) {
  const Bytes body = record.from(kTlsRecordHeader);
  return record[0] == kTlsHandshake && (body.empty() || body[0] == kClientHello) &&
         (!body.has(0, 5) || starts_tls_hello(body));
}

// The hello is whole. Its ciphers of SSL 2 have no number in TLS, and are left out.
Bytes client_hello_of_ssl2(Bytes hello, Arena& arena) {
  constexpr size_t kRandomEnd = 4 + 2 + 32;
  Bytes specs = hello.from(kSsl2HelloHeader).first(load_be16(hello.data + 5));
  const Bytes session = hello.from(kSsl2HelloHeader + specs.size).first(load_be16(hello.data + 7));
  const Bytes challenge = hello.from(kSsl2HelloHeader + specs.size + session.size);
  const size_t first_suite = kRandomEnd + 1 + session.size + 2;
  auto* made = arena.array<uint8_t>(first_suite + specs.size);
  std::fill_n(made, kRandomEnd, 0);
  std::copy_n(hello.data + 3, 2, made + 4);
  std::copy_n(challenge.data, challenge.size, made + kRandomEnd - challenge.size);
  made[kRandomEnd] = static_cast<uint8_t>(session.size);
  std::copy_n(session.data, session.size, made + kRandomEnd + 1);
  size_t size = first_suite;
  for (; specs.has(0, 3); specs = specs.from(3)) {
    if (specs[0] != 0) continue;
    std::copy_n(specs.data + 1, 2, made + size);
    size += 2;
  }
  store(made + first_suite - 2, __builtin_bswap16(static_cast<uint16_t>(size - first_suite)));
  store(made, __builtin_bswap32(static_cast<uint32_t>(kClientHello << 24 | (size - 4))));
  return {made, size};
}

}  // namespace

// The record of a ClientHello may have any minor version (RFC 5246, appendix E.1).
bool starts_tls_record(Bytes bytes) {
  if (bytes.empty() || bytes[0] < 20 || bytes[0] > 24) return false;
  return (bytes.size < 2 || bytes[1] == 3) &&
         (bytes.size < 3 || bytes[2] <= kLastTlsMinorVersion || may_hold_client_hello(bytes)) &&
         (bytes.size < kTlsRecordHeader || load_be16(bytes.data + 3) <= kLargestTlsRecord);
}

bool starts_ssl2_hello(Bytes bytes) {
  if (bytes.empty() || (bytes.size > 2 && bytes[2] != kClientHello) || !(bytes[0] & 0x80)) return false;
  if (bytes.size > 3 && bytes[3] != 3) return false;
  if (bytes.size < kSsl2HelloHeader) return true;
  const size_t specs = load_be16(bytes.data + 5);
  const size_t session = load_be16(bytes.data + 7);
  const size_t challenge = load_be16(bytes.data + 9);
  return specs > 0 && specs % 3 == 0 && session <= 32 && challenge >= 16 && challenge <= 32 &&
         kSsl2HelloHeader + specs + session + challenge == ssl2_hello_size(bytes);
}

// Nor does a Finished, whose explicit nonce is often zero, pass for a HelloRequest, which is alone in its record.
bool starts_handshake_message(Bytes bytes) {
  constexpr uint32_t kKnownTypes = 0b11'1111'0001'1111'1001'0011'1110;
  if (!bytes.has(0, 4)) return false;
  return bytes[0] == 0 ? bytes.size == 4 : bytes[0] < 32 && (kKnownTypes >> bytes[0] & 1) && bytes[1] < 2;
}

bool starts_tls_hello(Bytes bytes) {
  // The drafts of 1.3 have versions that start with 0x7f.
  return bytes.has(0, 5) && (bytes[0] == kClientHello || bytes[0] == kServerHello) && bytes[1] == 0 &&
         (bytes[4] == 3 || bytes[4] == 0x7f || (bytes.has(4, 2) && is_dtls_version(load_be16(bytes.data + 4))));
}

bool is_left_out_record(Bytes record) {
  return record.has(0, kTlsRecordHeader) && record[0] >= (kTlsBodyLeftOut | kTlsHandshake) &&
         record[0] <= (kTlsBodyLeftOut | kTlsData) && record[1] == 3;
}

// Those that follow another kind of record are encrypted, unless they start with a hello.
std::optional<Bytes> handshake_bytes(Bytes records, Arena& arena) {
  const auto is_handshake = [](Bytes record) { return has_tls_record(record) && record[0] == kTlsHandshake; };
  if (!is_handshake(records)) {
    if (has_ssl2_hello(records) && ssl2_hello_size(records) <= records.size)
      return client_hello_of_ssl2(records.first(ssl2_hello_size(records)), arena);
    while (has_any_tls_record(records) && !(is_handshake(records) && starts_tls_hello(records.from(kTlsRecordHeader))))
      records = after_tls_record(records);
    if (!is_handshake(records)) return std::nullopt;
  }
  if (!is_handshake(after_tls_record(records))) return records.first(tls_record_size(records)).from(kTlsRecordHeader);
  auto* joined = arena.array<uint8_t>(records.size);
  size_t size = 0;
  for (; is_handshake(records); records = after_tls_record(records)) {
    const Bytes body = records.first(tls_record_size(records)).from(kTlsRecordHeader);
    std::copy_n(body.data, body.size, joined + size);
    size += body.size;
  }
  return Bytes{joined, size};
}

void append_handshake_records(Bytes messages, std::pmr::string& records) {
  for (; !messages.empty(); messages = messages.from(1 << 14)) {
    const Bytes body = messages.first(1 << 14);
    records += {kTlsHandshake, 3, 3, static_cast<char>(body.size >> 8), static_cast<char>(body.size)};
    records += body.text();
  }
}

Bytes take_tls_vector(Bytes& bytes, size_t width) {
  size_t size = 0;
  for (size_t i = 0; i < width && bytes.has(0, width); ++i) size = size << 8 | bytes[i];
  const Bytes vector = bytes.from(width).first(size);
  bytes = bytes.from(width + size);
  return vector;
}

TlsHello::TlsHello(Bytes hello) {
  if (!hello.has(0, 6)) return;
  is_client = hello[0] == kClientHello;
  is_whole = hello.size >= handshake_size(hello);
  version = load_be16(hello.data + 4);
  random = hello.from(6).first(32);
  Bytes rest = hello.from(4 + 2 + 32);
  // A ServerHello of the early drafts of 1.3 has neither a session nor a compression.
  const bool is_draft = !is_client && hello[4] == 0x7f;
  if (!is_draft) take_tls_vector(rest, 1);
  if (is_client) {
    if (is_dtls_version(version)) take_tls_vector(rest, 1);  // the cookie
    cipher_suites = take_tls_vector(rest, 2);
    ends_at_suites = rest.empty();
    take_tls_vector(rest, 1);
  } else {
    cipher_suites = rest.first(2);
    compresses = !is_draft && rest.has(0, 3) && rest[2];
    rest = rest.from(is_draft ? 2 : 3);
  }
  extensions = take_tls_vector(rest, 2);
}

TlsHello TlsHello::of_encrypted_extensions(Bytes message) {
  Bytes body = message.from(4);
  TlsHello parts(Bytes{});
  parts.extensions = take_tls_vector(body, 2);
  return parts;
}

std::optional<Bytes> TlsHello::extension(int64_t type) const {
  for (Bytes rest = extensions; rest.has(0, 4); rest = rest.from(4 + load_be16(rest.data + 2))) {
    const size_t size = load_be16(rest.data + 2);
    if (load_be16(rest.data) == type && rest.has(4, size)) return rest.from(4).first(size);
  }
  return std::nullopt;
}

// The list has room for several names, but may hold only one.
std::optional<Bytes> TlsHello::server_name() const {
  Bytes entry = extension(0).value_or(Bytes{}).from(3);
  const Bytes name = take_tls_vector(entry, 2);
  return name.empty() ? std::nullopt : std::optional(name);
}

// Its random is then the SHA-256 of "HelloRetryRequest".
bool TlsHello::asks_for_retry() const { return random.text().starts_with("\xcf\x21\xad\x74\xe5\x9a\x61\x11"); }

}  // namespace tq
