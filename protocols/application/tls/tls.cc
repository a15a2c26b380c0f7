// The fields of TLS (RFC 8446). It is told by content, on any TCP port, and QUIC carries its handshake too.
#include "protocols/application/messages.h"
#include "protocols/application/tls/syntax.h"
#include "protocols/declare.h"

namespace tq {
namespace {

constexpr size_t kLargestTlsHello = 1 << 16;

// One record, or all those over which a ClientHello is split.
MessageExtent measure_tls(Bytes bytes, uint8_t /*mode*/, const Packet& segment) {
  if (segment.reassembled && is_left_out_record(bytes)) return MessageExtent::of(kTlsRecordHeader, bytes);
  if (!starts_tls_record(bytes))
    return has_ssl2_hello(bytes) ? MessageExtent::of(ssl2_hello_size(bytes), bytes) : MessageExtent{};
  if (!has_tls_record(bytes)) return MessageExtent::of(kTlsRecordHeader, bytes);
  size_t size = tls_record_size(bytes);
  const Bytes body = bytes.first(size).from(kTlsRecordHeader);
  if (bytes[0] == kTlsHandshake && body.has(0, 4) && body[0] == kClientHello &&
      handshake_size(body) <= kLargestTlsHello) {
    for (size_t carried = size - kTlsRecordHeader; carried < handshake_size(body);) {
      const Bytes next = bytes.from(size);
      if (!next.has(0, kTlsRecordHeader)) {
        return MessageExtent::of(size + kTlsRecordHeader + handshake_size(body) - carried, bytes);
      }
      if (!has_tls_record(next) || next[0] != kTlsHandshake || tls_record_size(next) == kTlsRecordHeader) break;
      carried += tls_record_size(next) - kTlsRecordHeader;
      size += tls_record_size(next);
    }
  }
  return MessageExtent::of(size, bytes);
}

// What a field reads. A record that goes on in another segment is an incomplete message only to those that read it.
enum class TlsPart : uint8_t { Hello, Handshake, Records };

template <TlsPart kPart>
MessageExtent measure_tls_part(Bytes bytes, uint8_t mode, const Packet& segment) {
  MessageExtent extent = measure_tls(bytes, mode, segment);
  if (kPart == TlsPart::Records || !has_tls_record(bytes)) return extent;
  const Bytes body = bytes.from(kTlsRecordHeader);
  const bool cuts_hello = !body.has(0, 4) ||
                          ((body[0] == kClientHello || body[0] == kServerHello) && handshake_size(body) > body.size) ||
                          (body[0] == kClientHello && extent.size > tls_record_size(bytes));
  if (bytes[0] != kTlsHandshake || (kPart == TlsPart::Hello && !cuts_hello)) {
    extent.verdict = MessageExtent::Verdict::Whole;
  }
  return extent;
}

template <TlsPart kPart>
bool define_tls_records(const char* name) {
  const auto find = [](const Call& call, const Packet& packet) {
    return unless_empty(messages_of(packet, measure_tls_part<kPart>, call.report));
  };
  return define(name, "", {kPacket}, kBytes, find, {.cost = 10});
}

// A number from each record's header. A hello in SSL 2's form has that version and a length, but no type.
std::optional<List> tls_record_field(const Call& call, Bytes records, int64_t offset) {
  ListBuilder<int64_t> list(call.arena);
  if (offset != 0 && has_ssl2_hello(records))
    list.add(offset == 1 ? 2 : static_cast<int64_t>(ssl2_hello_size(records) - 2));
  for (; has_any_tls_record(records); records = after_tls_record(records)) {
    list.add(offset == 0 ? records[0] & ~kTlsBodyLeftOut : load_be16(records.data + (offset == 1 ? 1 : 3)));
  }
  return list.finish();
}

std::optional<List> handshake_types(const Call& call, Bytes messages) {
  ListBuilder<int64_t> list(call.arena);
  for (; starts_handshake_message(messages); messages = messages.from(handshake_size(messages))) list.add(messages[0]);
  return list.finish();
}

std::optional<List> tls_extension_types(const Call& call, Bytes hello) {
  ListBuilder<int64_t> list(call.arena);
  for (Bytes rest = TlsHello(hello).extensions; rest.has(0, 4); rest = rest.from(4 + load_be16(rest.data + 2))) {
    list.add(load_be16(rest.data));
  }
  return list.finish();
}

std::optional<List> tls_numbers(const Call& call, Bytes pairs) {
  ListBuilder<int64_t> list(call.arena);
  for (; pairs.has(0, 2); pairs = pairs.from(2)) list.add(load_be16(pairs.data));
  return list.finish();
}

std::optional<List> alpn_names(const Call& call, Bytes extension) {
  ListBuilder<Bytes> list(call.arena);
  for (Bytes rest = take_tls_vector(extension, 2); !rest.empty();) list.add(take_tls_vector(rest, 1));
  return list.finish();
}

// One byte of each alert that is in the clear. Before TLS 1.3, a record can hold several.
std::optional<List> tls_alerts(const Call& call, Bytes records, int64_t offset) {
  constexpr size_t kShortestEncrypted = 2 + 10;  // with a truncated HMAC (RFC 6066)
  ListBuilder<int64_t> list(call.arena);
  for (; has_any_tls_record(records); records = after_tls_record(records)) {
    const size_t size = tls_record_size(records) - kTlsRecordHeader;
    if (records[0] != kTlsAlert || size >= kShortestEncrypted || size % 2) continue;
    for (Bytes rest = records.from(kTlsRecordHeader).first(size); rest.has(0, 2); rest = rest.from(2))
      list.add(rest[offset == 0 ? 0 : 1]);
  }
  return list.finish();
}

// Those that are whole.
std::optional<List> tls_certificates(const Call& call, Bytes messages) {
  ListBuilder<Bytes> list(call.arena);
  for (; starts_handshake_message(messages); messages = messages.from(handshake_size(messages))) {
    Bytes body = messages[0] == kTlsCertificate ? messages.first(handshake_size(messages)).from(4) : Bytes{};
    // TLS 1.3 has a context before the list, and extensions after each certificate.
    const size_t size = handshake_size(messages) - 4;
    const bool is_13 = body.has(0, 4) && load_be32(body.data) >> 8 != size - 3 && body.has(body[0], 4) &&
                       body[0] + handshake_size(body.from(body[0])) == size;
    if (is_13) take_tls_vector(body, 1);
    for (Bytes rest = take_tls_vector(body, 3); rest.has(0, 4) && rest.has(3, load_be32(rest.data) >> 8);) {
      list.add(take_tls_vector(rest, 3));
      if (is_13) take_tls_vector(rest, 2);
    }
  }
  return list.finish();
}

// TLS 1.3 has the server's answer in EncryptedExtensions.
std::optional<Bytes> tls_alpn_extension(Bytes messages) {
  constexpr int kAlpn = 16;
  if (!starts_handshake_message(messages) || messages[0] != kEncryptedExtensions) return std::nullopt;
  return TlsHello::of_encrypted_extensions(messages).extension(kAlpn);
}

const bool kTlsDefined[] = {
    define("_tls_encrypted_alpn", "", {kBytes}, kBytes, [](Bytes x) { return tls_alpn_extension(x); }),
    define("_tls_alerts", "", {kBytes, kInt}, list_of(kInt),
           [](const Call& call, Bytes records, int64_t offset) { return tls_alerts(call, records, offset); }),
    define("_tls_certificates", "", {kBytes}, list_of(kBytes),
           [](const Call& call, Bytes x) { return tls_certificates(call, x); }),
    define_tls_records<TlsPart::Hello>("_tls_for_hello"),
    define_tls_records<TlsPart::Handshake>("_tls_for_handshake"),
    define_tls_records<TlsPart::Records>("_tls_records"),
    define("_tls_record_field", "", {kBytes, kInt}, list_of(kInt),
           [](const Call& call, Bytes records, int64_t offset) { return tls_record_field(call, records, offset); }),
    define("_tls_handshake", "", {kBytes}, kBytes,
           [](const Call& call, Bytes x) { return handshake_bytes(x, call.arena); }),
    define("_tls_handshake_types", "", {kBytes}, list_of(kInt),
           [](const Call& call, Bytes x) { return handshake_types(call, x); }),
    define("_tls_hello", "", {kBytes}, kBytes,
           [](Bytes x) { return unless_empty(starts_tls_hello(x) ? x.first(handshake_size(x)) : Bytes{}); }),
    define("_tls_server_name", "", {kBytes}, kString, [](Bytes hello) { return TlsHello(hello).server_name(); }),
    define("_tls_cipher_suites", "", {kBytes}, kBytes, [](Bytes hello) { return TlsHello(hello).cipher_suites; }),
    define("_tls_extension", "", {kBytes, kInt}, kBytes,
           [](Bytes hello, int64_t type) { return TlsHello(hello).extension(type); }),
    define("_tls_extension_types", "", {kBytes}, list_of(kInt),
           [](const Call& call, Bytes hello) { return tls_extension_types(call, hello); }),
    define("_tls_numbers", "", {kBytes}, list_of(kInt), [](const Call& call, Bytes x) { return tls_numbers(call, x); }),
    define("_tls_alpn_names", "", {kBytes}, list_of(kString),
           [](const Call& call, Bytes x) { return alpn_names(call, x); }),
    register_protocol({"tls", R"(
type tls at _tls_for_hello(_packet) when proto == 6 or _carries_messages(_packet) {   # Transport Layer Security: a segment that starts a record
  _records = _tls_records(_packet)
  record.content_type = _tls_record_field(_records, 0)           # Types of the records: 22 handshake, 23 data
  record.version = _tls_record_field(_records, 1)                # Versions in the records' headers
  record.length = _tls_record_field(_records, 3)                 # Lengths of the records
  handshake.type = _tls_handshake_types(_tls_handshake(_tls_for_handshake(_packet)))   # Handshake messages: 1 ClientHello, 2 ServerHello
  _hello = _tls_hello(_tls_handshake(this))
  _alpn = _tls_extension(_hello, 16)
  _is_opened = _carries_messages(_packet) and _is_decrypted(_packet)
  handshake.version = _number_at(_hello, 4, 2)                   # Version in a hello: 0x0303 is 1.2, or 1.3
  handshake.random = if(length(_hello) >= 38, slice(_hello, 6, 32), null)   # Random bytes of a hello
  handshake.session_id_length = _hello[38]                       # Length of the session identifier
  handshake.ciphersuite = _tls_numbers(_tls_cipher_suites(_hello))   # Cipher suites offered, or the one chosen
  handshake.extension.type = _tls_extension_types(_hello)        # Types of a hello's extensions
  handshake.extensions_server_name = _tls_server_name(_hello)    # Server name (SNI)
  handshake.extensions_alpn_str = _tls_alpn_names(if(_is_opened, _tls_encrypted_alpn(_tls_handshake(this)) ?? _alpn, _alpn))   # Application protocols (ALPN)
  handshake.extensions.supported_version = _tls_numbers(slice(_tls_extension(_hello, 43), 2 - _hello[0]))   # Versions offered, or the one chosen
  handshake.extensions_supported_group = _tls_numbers(slice(_tls_extension(_hello, 10), 2))   # Key exchange groups offered
  handshake.version_name = _name_in_tls("version", handshake.version)   # Its name
  handshake.ciphersuite_name = _name_in_tls("cipher", handshake.ciphersuite)   # The names of the cipher suites
  handshake.extensions.supported_version_name = _name_in_tls("version", handshake.extensions.supported_version)   # The names of the versions
  handshake.extensions_supported_group_name = _name_in_tls("group", handshake.extensions_supported_group)   # The names of the groups
  handshake.ech = if(_hello is null, null, _tls_extension(_hello, 0xfe0d) is not null or _tls_extension(_hello, 0xffce) is not null)   # The hello offers Encrypted ClientHello, or its forerunner, or pretends to
  handshake.ja3_full = _ja3(_hello, 1)                           # What JA3 hashes
  handshake.ja3 = _md5_text(handshake.ja3_full)                  # JA3 fingerprint of a ClientHello
  handshake.ja3s_full = _ja3(_hello, 2)                          # What JA3S hashes
  handshake.ja3s = _md5_text(handshake.ja3s_full)                # JA3S fingerprint of a ServerHello
  handshake.ja4 = _ja4(_hello, if(proto == 6, "t", "q"))         # JA4 fingerprint of a ClientHello
  handshake.certificate = _tls_certificates(_tls_handshake(_tls_for_handshake(_packet)))   # Certificates, the sender's own first; see `x509`
  alert_message.level = _tls_alerts(_records, 0)                 # Of alerts that are not encrypted: 1 warning, 2 fatal
  alert_message.desc = _tls_alerts(_records, 1)                  # Their codes
  alert_message.desc_name = _name_in_tls("alert", alert_message.desc)   # Their names
  _facts = _connection_facts(_packet)
  session.version = _fact(_facts, "T", 0)                        # The version that the connection has agreed so far
  session.version_name = _name_in_tls("version", session.version)   # Its name, such as `TLS 1.3`
  session.cipher = _fact(_facts, "T", 1)                         # The cipher suite agreed
  session.cipher_name = _name_in_tls("cipher", session.cipher)      # Its name
  session.group = _fact(_facts, "T", 2)                          # The group of the key exchange
  session.group_name = _name_in_tls("group", session.group)         # Its name, such as `x25519`
  session.resumed = bool(_fact(_facts, "T", 3))                  # An earlier session was resumed
  session.established = bool(_fact(_facts, "T", 4))              # The handshake has finished
})"}),
};

}  // namespace
}  // namespace tq
