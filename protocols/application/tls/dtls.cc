// DTLS (RFC 6347, 9146 and 9147). Its handshake messages are put into TLS's form, so that the same functions read them.
#include <map>

#include "protocols/application/messages.h"
#include "protocols/application/partial_message.h"
#include "protocols/application/tls/session.h"
#include "protocols/application/tls/syntax.h"
#include "protocols/declare.h"

namespace tq {
namespace {

constexpr size_t kDtlsRecordHeader = 13;
constexpr size_t kDtlsFragmentHeader = 12;
constexpr uint8_t kDtlsWithConnectionId = 25;
// Marks the records of `messages` that have a short header, which is too little to tell DTLS by.
constexpr uint32_t kDtlsTag = 0x64746c73;

// DTLS 1.3 gives such a header to its encrypted records.
bool has_short_header(Bytes bytes) { return !bytes.empty() && bytes[0] >> 5 == 1; }

bool has_dtls_record(Bytes bytes) {
  if (!bytes.has(0, kDtlsRecordHeader) || bytes[0] < kTlsChangeCipherSpec || bytes[0] > 26) return false;
  // The first is that of OpenSSL before the standard.
  const uint16_t version = load_be16(bytes.data + 1);
  return (version == 0x0100 || version == 0xfeff || version == 0xfefd) &&
         (bytes[0] == kDtlsWithConnectionId || load_be16(bytes.data + 11) <= kLargestTlsRecord);
}

// A connection ID comes before the length, and only the hellos tell its size. So this takes the first size by which
// the record ends with the bytes, or where another like it starts. With none, the record goes beyond the bytes.
size_t size_with_connection_id(Bytes record) {
  constexpr size_t kLongestId = 255;
  const std::string_view type_and_version = record.first(3).text();
  for (size_t header = kDtlsRecordHeader; header <= std::min(kDtlsRecordHeader + kLongestId, record.size); ++header) {
    const size_t size = header + load_be16(record.data + header - 2);
    if (size > header && (size == record.size || record.from(size).text().starts_with(type_and_version))) return size;
  }
  return record.size + 1;
}

size_t dtls_record_size(Bytes record) {
  if (record[0] == kDtlsWithConnectionId) return size_with_connection_id(record);
  return kDtlsRecordHeader + load_be16(record.data + 11);
}
bool is_in_clear(Bytes record) { return load_be16(record.data + 3) == 0; }

struct DtlsFragment {
  Bytes header;  // TLS's: the type and the whole length
  uint16_t number;
  size_t offset;
  Bytes data;

  size_t whole_size() const { return handshake_size(header) - header.size; }
};

// Those of a handshake record that is in the clear.
std::vector<DtlsFragment> fragments_in(Bytes record) {
  std::vector<DtlsFragment> fragments;
  Bytes rest = record[0] == kTlsHandshake && is_in_clear(record)
                   ? record.first(dtls_record_size(record)).from(kDtlsRecordHeader)
                   : Bytes{};
  while (rest.has(0, kDtlsFragmentHeader)) {
    const size_t size = load_be32(rest.data + 8) & 0xffffff;
    fragments.push_back({rest.first(4), load_be16(rest.data + 4), load_be32(rest.data + 5) & 0xffffff,
                         rest.from(kDtlsFragmentHeader).first(size)});
    rest = rest.from(kDtlsFragmentHeader + size);
  }
  return fragments;
}

class DtlsParser final : public MessageParser {
 public:
  explicit DtlsParser(Heap& heap) : unfinished_(&heap), heap_(heap) {}

  ParseStep data(Bytes bytes, ParseContext& context) override {
    for (; has_dtls_record(bytes); bytes = bytes.from(dtls_record_size(bytes))) {
      std::string messages;
      for (const DtlsFragment& fragment : fragments_in(bytes)) add(fragment, messages, context);
      if (!messages.empty()) session_.note_handshake(Bytes::of(messages), context);
      if (bytes[0] == kTlsChangeCipherSpec) session_.note_change_cipher_spec(context);
      if (bytes[0] == kTlsData) session_.note_data(dtls_record_size(bytes) - kDtlsRecordHeader, context);
      context.add(
          {.bytes = Bytes::of(messages), .facts = session_.facts(), .part = bytes.first(dtls_record_size(bytes))});
    }
    if (!has_short_header(bytes)) return {};
    // The header does not say how long its connection ID is, so the rest of the datagram is taken as one.
    session_.note_epoch(bytes[0] & 3, context);
    context.add({.facts = session_.facts(), .part = bytes, .tag = kDtlsTag});
    return {};
  }

  void interrupt(Break /*why*/, Bytes /*held*/, std::optional<Skipped> /*body*/, ParseContext& context) override {
    for (const auto& [key, message] : unfinished_) {
      if (key.first == context.side && key.second >= next_[context.side]) context.give_up();
    }
  }

  bool knows_all() const override { return session_.is_established(); }

 private:
  void add(const DtlsFragment& fragment, std::string& messages, ParseContext& context) {
    constexpr size_t kMostUnfinished = 8;
    const auto give = [&](Bytes body) {
      messages.append(fragment.header.text()).append(body.text());
      next_[context.side] = fragment.number + 1;
    };
    if (fragment.offset == 0 && fragment.data.size == fragment.whole_size()) return give(fragment.data);
    if (unfinished_.size() > kMostUnfinished) {
      unfinished_.erase(unfinished_.begin());
      context.give_up();
    }
    const auto place = unfinished_.try_emplace({context.side, fragment.number}, heap_).first;
    if (fragment.offset + fragment.data.size <= fragment.whole_size())
      place->second.add(fragment.offset, fragment.data);
    if (place->second.start().size < fragment.whole_size()) return;
    give(place->second.start().first(fragment.whole_size()));
    unfinished_.erase(place);
  }

  TlsSession session_;
  std::pmr::map<std::pair<Side, uint16_t>, PartialMessage> unfinished_;
  uint32_t next_[2] = {};  // the number after that of each side's last message; any earlier is a repeat
  Heap& heap_;
};

// The records must fill the datagram.
Fit probe_dtls(const PayloadSample& sample) {
  if (!has_dtls_record(sample.bytes)) return Fit::NotMine;
  size_t at = 0;
  while (has_dtls_record(sample.bytes.from(at))) at += dtls_record_size(sample.bytes.from(at));
  const bool goes_on_as_13 = has_short_header(sample.bytes.from(at));
  return certain_if(at == sample.length || goes_on_as_13 || (at < sample.length && sample.is_cut()));
}

Speaker dtls_speaker(const PayloadSample& sample) {
  const Bytes bytes = sample.bytes;
  if (!has_dtls_record(bytes) || bytes[0] != kTlsHandshake || !is_in_clear(bytes) || !bytes.has(kDtlsRecordHeader, 1))
    return Speaker::Unknown;
  return bytes[kDtlsRecordHeader] == kClientHello   ? Speaker::Client
         : bytes[kDtlsRecordHeader] == kServerHello ? Speaker::Server
                                                    : Speaker::Unknown;
}

std::optional<Bytes> dtls_records(const Packet& packet) {
  const Bytes bytes = datagram_bytes(packet);
  const AnnexTrailer trailer = annex_trailer_of(packet);
  if (trailer.tag == kDtlsTag) return bytes;
  const bool is_part = trailer.part_size > 0;
  const PayloadSample sample{.bytes = bytes,
                             .length = static_cast<size_t>(std::max<int64_t>(0, payload_of(packet).length))};
  return unless_empty((is_part ? has_dtls_record(bytes) : probe_dtls(sample) == Fit::Certain) ? bytes : Bytes{});
}

// The handshake messages that the packet completes, or else that are whole in it.
std::optional<Bytes> dtls_handshake(const Call& call, const Packet& packet) {
  if (packet.reassembled) return unless_empty(annexed_messages(packet));
  std::string messages;
  for (Bytes rest = datagram_bytes(packet); has_dtls_record(rest); rest = rest.from(dtls_record_size(rest))) {
    for (const DtlsFragment& fragment : fragments_in(rest)) {
      if (fragment.offset == 0 && fragment.data.size == fragment.whole_size()) {
        messages.append(fragment.header.text()).append(fragment.data.text());
      } else if (packet.caplen >= packet.len) {
        call.report.count_incomplete(packet.number);
      }
    }
  }
  return unless_empty(call.arena.copy(messages));
}

// A number of each record: at 0 its type, at 1 its version, and at 13 and 14 the bytes of an alert in the clear.
std::optional<List> dtls_record_field(const Call& call, Bytes records, size_t offset) {
  ListBuilder<int64_t> list(call.arena);
  for (; has_dtls_record(records); records = records.from(dtls_record_size(records))) {
    const bool is_alert = records[0] == kTlsAlert && is_in_clear(records) && records.has(offset, 1);
    if (offset < 2 || is_alert) list.add(offset == 1 ? load_be16(records.data + 1) : records[offset]);
  }
  return list.finish();
}

const bool kDtlsDefined[] = {
    register_application({
        .name = "dtls",
        .transports = kOverUdp,
        .probe = probe_dtls,
        .speaker = dtls_speaker,
        .make_parser = [](Heap& heap) { return make_parser<DtlsParser>(heap, heap); },
        .rank = 1,
        .gives_facts = true,
        .names_server = true,
    }),
    define("_dtls_records", "", {kPacket}, kBytes, [](const Packet& packet) { return dtls_records(packet); },
           {.cost = 8}),
    define("_dtls_handshake", "", {kPacket}, kBytes,
           [](const Call& call, const Packet& packet) { return dtls_handshake(call, packet); }, {.cost = 50}),
    define("_dtls_record_field", "", {kBytes, kInt}, list_of(kInt),
           [](const Call& call, Bytes records, int64_t offset) { return dtls_record_field(call, records, offset); }),
    register_yielding_protocol({"dtls", R"(
type dtls at _dtls_records(_packet) {                            # Datagram TLS, told by content on any UDP port
  record.content_type = _dtls_record_field(this, 0)              # Types of the records: 22 handshake, 23 data
  record.version = _dtls_record_field(this, 1)                   # Versions in the records' headers
  _messages = _dtls_handshake(_packet)
  handshake.type = _tls_handshake_types(_messages)               # Handshake messages that are whole: 1 ClientHello, 2 ServerHello
  _hello = _tls_hello(_messages)
  handshake.version = _number_at(_hello, 4, 2)                   # Version in a hello: 0xfefd is 1.2, or 1.3
  handshake.ciphersuite = _tls_numbers(_tls_cipher_suites(_hello))   # Cipher suites offered, or the one chosen
  handshake.extension.type = _tls_extension_types(_hello)        # Types of a hello's extensions
  handshake.extensions_server_name = _tls_server_name(_hello)    # Server name (SNI)
  handshake.extensions_alpn_str = _tls_alpn_names(_tls_extension(_hello, 16))   # Application protocols (ALPN)
  handshake.ech = if(_hello is null, null, _tls_extension(_hello, 0xfe0d) is not null)   # The hello offers Encrypted ClientHello, or pretends to
  handshake.ja3 = _md5_text(_ja3(_hello, 1))                     # JA3 fingerprint of a ClientHello
  handshake.ja3s = _md5_text(_ja3(_hello, 2))                    # JA3S fingerprint of a ServerHello
  handshake.ja4 = _ja4(_hello, "d")                              # JA4 fingerprint of a ClientHello
  handshake.certificate = _tls_certificates(_messages)           # Certificates, the sender's own first; see `x509`
  alert_message.level = _dtls_record_field(this, 13)             # Of alerts that are not encrypted: 1 warning, 2 fatal
  alert_message.desc = _dtls_record_field(this, 14)              # Their codes
  alert_message.desc_name = _name_in_tls("alert", alert_message.desc)   # Their names
  handshake.version_name = _name_in_tls("version", handshake.version)   # Its name
  handshake.ciphersuite_name = _name_in_tls("cipher", handshake.ciphersuite)   # The names of the cipher suites
  _facts = _connection_facts(_packet)
  session.version = _fact(_facts, "T", 0)                        # The version that the connection has agreed so far
  session.version_name = _name_in_tls("version", session.version)   # Its name, such as `DTLS 1.2`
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
