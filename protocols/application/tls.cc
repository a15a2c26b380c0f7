// TLS records, and the ClientHello and ServerHello (RFC 8446). Told by content, on any TCP port.
#include "protocols/application/tls.h"

#include "protocols/application/messages.h"
#include "protocols/declare.h"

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
  // The drafts of 1.3, and DTLS, have other versions.
  return bytes.has(0, 5) && (bytes[0] == kClientHello || bytes[0] == kServerHello) && bytes[1] == 0 &&
         (bytes[4] == 3 || bytes[4] == 0x7f || bytes[4] == 0xfe);
}

namespace {

bool is_left_out(Bytes record) {
  return record.has(0, kTlsRecordHeader) && record[0] >= (kTlsBodyLeftOut | kTlsHandshake) &&
         record[0] <= (kTlsBodyLeftOut | kTlsData) && record[1] == 3;
}
bool has_any_record(Bytes bytes) { return has_tls_record(bytes) || is_left_out(bytes); }
Bytes after_record(Bytes records) {
  return records.from(is_left_out(records) ? kTlsRecordHeader : tls_record_size(records));
}

}  // namespace

// Those that follow another kind of record are encrypted, unless they start with a hello.
std::optional<Bytes> handshake_bytes(Bytes records, Arena& arena) {
  const auto is_handshake = [](Bytes record) { return has_tls_record(record) && record[0] == kTlsHandshake; };
  if (!is_handshake(records)) {
    while (has_any_record(records) && !(is_handshake(records) && starts_tls_hello(records.from(kTlsRecordHeader))))
      records = after_record(records);
    if (!is_handshake(records)) return std::nullopt;
  }
  if (!is_handshake(after_record(records))) return records.first(tls_record_size(records)).from(kTlsRecordHeader);
  auto* joined = arena.array<uint8_t>(records.size);
  size_t size = 0;
  for (; is_handshake(records); records = after_record(records)) {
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
    if (hello[4] == 0xfe) take_tls_vector(rest, 1);  // DTLS's cookie
    cipher_suites = take_tls_vector(rest, 2);
    take_tls_vector(rest, 1);
  } else {
    cipher_suites = rest.first(2);
    rest = rest.from(is_draft ? 2 : 3);
  }
  extensions = take_tls_vector(rest, 2);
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
  return unless_empty(take_tls_vector(entry, 2));
}

// Its random is then the SHA-256 of "HelloRetryRequest".
bool TlsHello::asks_for_retry() const { return random.text().starts_with("\xcf\x21\xad\x74\xe5\x9a\x61\x11"); }

namespace {

constexpr size_t kLargestTlsHello = 1 << 16;

// One record, or all those over which a ClientHello is split.
MessageExtent measure_tls(Bytes bytes, uint8_t /*mode*/, const Packet& segment) {
  if (segment.reassembled && is_left_out(bytes)) return MessageExtent::of(kTlsRecordHeader, bytes);
  if (!starts_tls_record(bytes)) return {};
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

// A number from each record's header.
std::optional<List> tls_record_field(const Call& call, Bytes records, int64_t offset) {
  ListBuilder<int64_t> list(call.arena);
  for (; has_any_record(records); records = after_record(records)) {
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

const bool kTlsDefined[] = {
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
type tls at _tls_for_hello(_packet) when proto == 6 {            # Transport Layer Security: a segment that starts a record
  _records = _tls_records(_packet)
  record.content_type = _tls_record_field(_records, 0)           # Types of the records: 22 handshake, 23 data
  record.version = _tls_record_field(_records, 1)                # Versions in the records' headers
  record.length = _tls_record_field(_records, 3)                 # Lengths of the records
  handshake.type = _tls_handshake_types(_tls_handshake(_tls_for_handshake(_packet)))   # Handshake messages: 1 ClientHello, 2 ServerHello
  _hello = _tls_hello(_tls_handshake(this))
  handshake.version = _number_at(_hello, 4, 2)                   # Version in a hello: 0x0303 is 1.2, or 1.3
  handshake.random = if(length(_hello) >= 38, slice(_hello, 6, 32), null)   # Random bytes of a hello
  handshake.session_id_length = _hello[38]                       # Length of the session identifier
  handshake.ciphersuite = _tls_numbers(_tls_cipher_suites(_hello))   # Cipher suites offered, or the one chosen
  handshake.extension.type = _tls_extension_types(_hello)        # Types of a hello's extensions
  handshake.extensions_server_name = _tls_server_name(_hello)    # Server name (SNI)
  handshake.extensions_alpn_str = _tls_alpn_names(_tls_extension(_hello, 16))             # Application protocols (ALPN)
  handshake.extensions.supported_version = _tls_numbers(slice(_tls_extension(_hello, 43), 2 - _hello[0]))   # Versions offered, or the one chosen
  handshake.extensions_supported_group = _tls_numbers(slice(_tls_extension(_hello, 10), 2))   # Key exchange groups offered
})"}),
};

}  // namespace
}  // namespace tq
