#include "protocols/application/tls/session.h"

#include "protocols/application/tls/names.h"
#include "protocols/application/tls/syntax.h"

namespace tq {

bool TlsSession::is_version_13() const {
  const int64_t version = facts_.values[kVersion];
  // Drafts, and DTLS 1.3, too.
  return version == 0x0304 || version >> 8 == 0x7f || version >> 8 == 0xfb || version == 0xfefc;
}

void TlsSession::note_server_hello(Bytes message, Side side) {
  constexpr int kPreSharedKey = 41;
  constexpr int kSupportedVersions = 43;
  constexpr int kKeyShare = 51;
  const TlsHello hello(message);
  if (!hello.cipher_suites.has(0, 2) || hello.asks_for_retry() || !hello.is_whole) return;
  const auto number_in = [&](int type) {
    const Bytes value = hello.extension(type).value_or(Bytes{});
    return value.has(0, 2) ? std::optional<int64_t>(load_be16(value.data)) : std::nullopt;
  };
  server_ = side;
  changed_ = 0;
  facts_.values[kVersion] = number_in(kSupportedVersions).value_or(hello.version);
  facts_.values[kCipher] = load_be16(hello.cipher_suites.data);
  facts_.values[kGroup] = number_in(kKeyShare).value_or(facts_.kMissing);
  facts_.values[kResumed] = is_version_13() ? hello.extension(kPreSharedKey).has_value() : facts_.kMissing;
}

// The cipher suite says what the parameters are. Only those of ECDH name a group, though others can start as they
// do, and with a pre-shared key a hint comes first (RFC 5489).
void TlsSession::note_key_exchange(Bytes body) {
  constexpr uint8_t kNamedCurve = 3;
  const std::string_view suite = known_tls_name("cipher", facts_.values[kCipher]);
  if (!suite.empty() && !suite.starts_with("TLS_ECDH")) return;
  if (suite.starts_with("TLS_ECDHE_PSK")) take_tls_vector(body, 2);
  if (body.has(0, 4) && body[0] == kNamedCurve && body[1] <= 1) facts_.values[kGroup] = load_be16(body.data + 1);
}

void TlsSession::note_handshake(Bytes messages, ParseContext& context) {
  constexpr uint8_t kServerHelloDone = 14;
  constexpr uint8_t kClientKeyExchange = 16;
  for (; starts_handshake_message(messages); messages = messages.from(handshake_size(messages))) {
    const Bytes message = messages.first(handshake_size(messages));
    const uint8_t type = message[0];
    if (starts_tls_hello(message) && !is_established()) facts_.values[kEstablished] = 0;
    if (starts_tls_hello(message) && type == kServerHello) note_server_hello(message, context.side);
    if (const auto name = type == kClientHello ? TlsHello(message).server_name() : std::nullopt)
      context.name_server(*name);
    if (type == kTlsCertificate || type == kServerHelloDone || type == kClientKeyExchange) facts_.values[kResumed] = 0;
    if (type == kServerKeyExchange) note_key_exchange(message.from(4));
  }
  context.note_facts(facts());
}

// Only a renegotiation agrees anything new, and its records stay encrypted.
void TlsSession::note_opened(Bytes message, ParseContext& context) {
  if (is_version_13() || !server_) return;
  const uint8_t changed = changed_;
  note_handshake(message, context);
  changed_ = changed;
}

// In TLS 1.3 it means nothing. Before that, the server sends it first only if it resumes a session.
void TlsSession::note_change_cipher_spec(ParseContext& context) {
  if (is_version_13()) return;
  if (server_ && facts_.values[kResumed] == facts_.kMissing && changed_ == 0)
    facts_.values[kResumed] = context.side == *server_;
  changed_ |= 1 << context.side;
  if (changed_ == 3 && server_) facts_.values[kEstablished] = 1;
  context.note_facts(facts());
}

// In TLS 1.3 the client's Finished is the first such record that is too long for an alert.
void TlsSession::note_data(size_t size, ParseContext& context) {
  constexpr size_t kShortestFinished = 4 + 32 + 1 + 8;
  if (!server_ || is_established()) return;
  if (is_version_13() ? context.side != *server_ && size >= kShortestFinished : context.side == *server_)
    note_established(context);
}

// The server may send data before the client has finished. Afterwards, it acknowledges that in the same epoch.
void TlsSession::note_epoch(uint8_t epoch, ParseContext& context) {
  constexpr uint8_t kOfHandshake = 2;
  constexpr uint8_t kOfData = 3;
  if (!server_ || !is_version_13() || is_established()) return;
  const bool is_client = context.side != *server_;
  has_answered_ |= is_client && epoch == kOfHandshake;
  if (epoch == kOfData && (is_client || has_answered_)) note_established(context);
}

void TlsSession::note_established(ParseContext& context) {
  facts_.values[kEstablished] = 1;
  context.note_facts(facts());
}

}  // namespace tq
