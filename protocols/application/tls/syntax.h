// The syntax of TLS's records and hellos (RFC 8446), which DTLS and QUIC share.
#pragma once

#include <optional>
#include <string>

#include "base/arena.h"

namespace tq {

constexpr size_t kTlsRecordHeader = 5;
constexpr size_t kLargestTlsRecord = (1 << 14) + 2048;
constexpr uint8_t kLastTlsMinorVersion = 4;
constexpr uint8_t kTlsChangeCipherSpec = 20;
constexpr uint8_t kTlsAlert = 21;
constexpr uint8_t kTlsHandshake = 22;
constexpr uint8_t kTlsData = 23;
// Among a packet's messages, a record whose type has this bit set is only a header: its body was encrypted, and was not
// kept.
constexpr uint8_t kTlsBodyLeftOut = 0x80;

constexpr uint8_t kClientHello = 1;
constexpr uint8_t kServerHello = 2;
constexpr uint8_t kEncryptedExtensions = 8;
constexpr uint8_t kTlsCertificate = 11;
constexpr uint8_t kServerKeyExchange = 12;

// Whether as much of a record's header as there is makes sense.
bool starts_tls_record(Bytes bytes);
inline bool has_tls_record(Bytes bytes) { return bytes.has(0, kTlsRecordHeader) && starts_tls_record(bytes); }
// These two need the header.
inline size_t tls_record_size(Bytes record) { return kTlsRecordHeader + load_be16(record.data + 3); }
inline size_t handshake_size(Bytes message) { return 4 + (load_be32(message.data) & 0xffffff); }

// A ClientHello in SSL 2's form (RFC 5246, appendix E.2) is in no record, and has a header of its own.
constexpr size_t kSsl2HelloHeader = 11;
// Whether as much of that header as there is makes sense.
bool starts_ssl2_hello(Bytes bytes);
inline bool has_ssl2_hello(Bytes bytes) { return bytes.has(0, kSsl2HelloHeader) && starts_ssl2_hello(bytes); }
// This needs the header.
inline size_t ssl2_hello_size(Bytes hello) { return 2 + (load_be16(hello.data) & 0x7fff); }

bool is_left_out_record(Bytes record);
inline bool has_any_tls_record(Bytes bytes) { return has_tls_record(bytes) || is_left_out_record(bytes); }
inline Bytes after_tls_record(Bytes records) {
  return records.from(is_left_out_record(records) ? kTlsRecordHeader : tls_record_size(records));
}

// An encrypted record is unlikely to start with a known type and a sane length.
bool starts_handshake_message(Bytes bytes);
// 0x0100 is OpenSSL's from before the standard, which Cisco's VPN clients still send.
inline bool is_dtls_version(uint16_t version) { return version >> 8 == 0xfe || version == 0x0100; }
// Whether the bytes start with a ClientHello or a ServerHello.
bool starts_tls_hello(Bytes bytes);
// The bodies of the handshake records that are not encrypted, joined. A whole hello in SSL 2's form is given as the
// ClientHello that it stands for, which ends after its cipher suites.
std::optional<Bytes> handshake_bytes(Bytes records, Arena& arena);
// Puts handshake messages into records.
void append_handshake_records(Bytes messages, std::pmr::string& records);

// The numbers that a client sends only to keep servers tolerant (RFC 8701).
inline bool is_grease(uint16_t number) { return (number & 0x0f0f) == 0x0a0a && number >> 8 == (number & 0xff); }

// Takes a vector with a length of `width` bytes off the front, as much of it as there is.
Bytes take_tls_vector(Bytes& bytes, size_t width);

// The parts of a hello, as much of each as there is.
struct TlsHello {
  explicit TlsHello(Bytes hello);
  // It has only extensions.
  static TlsHello of_encrypted_extensions(Bytes message);

  // Nothing unless all of it is there.
  std::optional<Bytes> extension(int64_t type) const;
  std::optional<Bytes> server_name() const;
  // Of a ServerHello.
  bool asks_for_retry() const;

  bool is_client = false;
  bool is_whole = false;
  bool compresses = false;      // of a ServerHello
  bool ends_at_suites = false;  // of a ClientHello
  uint16_t version = 0;
  Bytes random;
  Bytes cipher_suites;
  Bytes extensions;
};

}  // namespace tq
