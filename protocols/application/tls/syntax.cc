#include "protocols/application/tls/syntax.h"

namespace tq {

bool starts_tls_record(Bytes bytes) {
  if (bytes.empty() || bytes[0] < 20 || bytes[0] > 24) return false;
  return (bytes.size < 2 || bytes[1] == 3) && (bytes.size < 3 || bytes[2] <= 4) &&
         (bytes.size < kTlsRecordHeader || load_be16(bytes.data + 3) <= kLargestTlsRecord);
}

// Nor does a Finished, whose explicit nonce is often zero, pass for a HelloRequest, which is alone in its record.
bool starts_handshake_message(Bytes bytes) {
  constexpr uint32_t kKnownTypes = 0b11'1101'0001'1111'1001'0011'1110;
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
