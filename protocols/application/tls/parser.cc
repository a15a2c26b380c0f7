#include "protocols/application/tls/parser.h"

namespace tq {
namespace {

// The size of the handshake records at the front that end where a message does. It is more than there is if more must
// come.
size_t size_of_handshake_run(Bytes bytes) {
  std::array<uint8_t, 4> header{};
  size_t header_size = 0;  // of the message that is under way
  size_t left = 0;         // of its body
  for (size_t at = 0;;) {
    const Bytes record = bytes.from(at);
    if (!record.has(0, kTlsRecordHeader)) return at + kTlsRecordHeader + left;
    if (!has_tls_record(record) || record[0] != kTlsHandshake || tls_record_size(record) == kTlsRecordHeader) return at;
    at += tls_record_size(record);
    if (at > bytes.size) return at;
    for (Bytes body = record.first(tls_record_size(record)).from(kTlsRecordHeader); !body.empty();) {
      const size_t passed = left ? std::min(left, body.size) : 1;
      if (left) {
        left -= passed;
      } else if (header[header_size++] = body[0]; header_size == header.size()) {
        const Bytes whole{header.data(), std::exchange(header_size, 0)};
        if (!starts_handshake_message(whole)) return at;
        left = handshake_size(whole) - header.size();
      }
      body = body.from(passed);
    }
    if (left == 0 && header_size == 0) return at;
  }
}

// One header is too little to go by in other protocols' data, so the next must follow if it is there.
Fit probe_tls(const PayloadSample& sample) {
  const Bytes bytes = sample.bytes;
  if (!starts_tls_record(bytes)) {
    if (!starts_ssl2_hello(bytes)) return Fit::NotMine;
    return bytes.has(0, kSsl2HelloHeader) ? Fit::Certain : Fit::Unsure;
  }
  if (!bytes.has(0, kTlsRecordHeader)) return Fit::Unsure;
  // Only a hello makes up for an odd version.
  if (bytes[2] > kLastTlsMinorVersion && !bytes.has(kTlsRecordHeader, 5)) return Fit::Unsure;
  const Bytes next = bytes.from(tls_record_size(bytes));
  const bool is_hello = bytes[0] == kTlsHandshake && starts_tls_hello(bytes.from(kTlsRecordHeader));
  return certain_if(is_hello ||
                    (tls_record_size(bytes) > kTlsRecordHeader && (next.empty() || starts_tls_record(next))));
}

SearchResult search_tls(const PayloadSample& sample) {
  if (starts_ssl2_hello(sample.bytes)) return {0, sample.bytes.has(0, kSsl2HelloHeader)};
  const std::string_view text = sample.text();
  for (size_t version = text.find(3, 1); version != text.npos; version = text.find(3, version + 1)) {
    PayloadSample rest = sample;
    rest.bytes = sample.bytes.from(version - 1);
    // Within a segment, only the headers of today's versions are rare enough by chance.
    if (version > 1 && rest.bytes.has(0, 3) && (rest.bytes[0] > kTlsData || (rest.bytes[2] != 1 && rest.bytes[2] != 3)))
      continue;
    if (const Fit fit = probe_tls(rest); fit != Fit::NotMine) return {version - 1, fit == Fit::Certain};
  }
  return {text.size() - static_cast<size_t>(starts_tls_record(sample.bytes.from(text.size() - 1)))};
}

Speaker tls_speaker(const PayloadSample& sample) {
  if (has_ssl2_hello(sample.bytes)) return Speaker::Client;
  const Bytes body = sample.bytes.from(kTlsRecordHeader);
  if (!has_tls_record(sample.bytes) || sample.bytes[0] != kTlsHandshake || !starts_tls_hello(body))
    return Speaker::Unknown;
  return body[0] == kClientHello ? Speaker::Client : Speaker::Server;
}

const bool kTlsParserRegistered = register_application({
    .name = "tls",
    .transports = kOverTcp,
    .ports = {443, 465, 636, 853, 993, 995, 8443},
    .probe = probe_tls,
    .speaker = tls_speaker,
    .make_parser = [](Heap& heap) { return make_parser<TlsParser>(heap); },
    .search = search_tls,
    .rank = 1,
    .gives_facts = true,
    .names_server = true,
});

}  // namespace

ParseStep TlsParser::data(Bytes bytes, ParseContext& context) {
  if (!starts_tls_record(bytes))
    return starts_ssl2_hello(bytes) ? take_ssl2_hello(bytes, context) : ParseStep::foreign();
  if (!bytes.has(0, kTlsRecordHeader)) return ParseStep::wait_for(kTlsRecordHeader);
  size_t size = tls_record_size(bytes);
  const Bytes body = bytes.first(size).from(kTlsRecordHeader);
  if (bytes[0] == kTlsData) {
    session_.note_data(size - kTlsRecordHeader, context);
    if (size <= bytes.size) return add(bytes.first(size), size, context);
    headers_[context.side] = header_of(bytes);
    return {.used = kTlsRecordHeader, .skip = size - kTlsRecordHeader};
  }
  if (size > bytes.size) return ParseStep::wait_for(size);
  if (bytes[0] == kTlsChangeCipherSpec) session_.note_change_cipher_spec(context);
  if (bytes[0] != kTlsHandshake) return add(bytes.first(size), size, context);
  // A hello may follow a ChangeCipherSpec in TLS 1.3.
  if (session_.is_encrypted(context.side) && !starts_tls_hello(body))
    return add({header_of(bytes).data(), kTlsRecordHeader}, size, context);
  size = std::max(size, size_of_handshake_run(bytes));
  if (size > bytes.size) return ParseStep::wait_for(size);
  add_handshake(bytes.first(size), context);
  return {.used = size};
}

ParseStep TlsParser::take_ssl2_hello(Bytes bytes, ParseContext& context) {
  if (!bytes.has(0, kSsl2HelloHeader)) return ParseStep::wait_for(bytes.size + 1);
  const size_t size = ssl2_hello_size(bytes);
  if (size > bytes.size) return ParseStep::wait_for(size);
  add_handshake(bytes.first(size), context);
  return {.used = size};
}

void TlsParser::skipped(Skipped body, ParseContext& context) {
  body.missing ? context.give_up() : void(add({headers_[context.side].data(), kTlsRecordHeader}, 0, context));
}

// A hello is worth having even if the certificate after it in its record is not whole.
void TlsParser::interrupt(Break why, Bytes held, std::optional<Skipped> body, ParseContext& context) {
  if (body || loses_message(why, held)) context.give_up();
  if (!context.packet || !has_tls_record(held) || held[0] != kTlsHandshake || session_.is_encrypted(context.side))
    return;
  const Bytes first = held.from(kTlsRecordHeader);
  if (why == Break::Cut || (starts_tls_hello(first) && handshake_size(first) <= first.size))
    add_handshake(held, context);
}

void TlsParser::add_opened(Bytes records, ParseContext& context) {
  if (records[0] == kTlsHandshake) session_.note_opened(records.from(kTlsRecordHeader), context);
  add(records, 0, context);
}

TlsParser::Header TlsParser::header_of(Bytes record) {
  auto header = load<Header>(record.data);
  header[0] |= kTlsBodyLeftOut;
  return header;
}

ParseStep TlsParser::add(Bytes records, size_t used, ParseContext& context) const {
  context.add({.bytes = records, .facts = session_.facts()});
  return {.used = used};
}

void TlsParser::add_handshake(Bytes records, ParseContext& context) {
  Arena arena;
  session_.note_handshake(handshake_bytes(records, arena).value_or(Bytes{}), context);
  add(records, 0, context);
}

}  // namespace tq
