#include "protocols/application/tls/session.h"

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

void TlsSession::note_handshake(Bytes messages, ParseContext& context) {
  constexpr uint8_t kServerHelloDone = 14;
  constexpr uint8_t kClientKeyExchange = 16;
  constexpr uint8_t kNamedCurve = 3;
  for (; starts_handshake_message(messages); messages = messages.from(handshake_size(messages))) {
    const Bytes message = messages.first(handshake_size(messages));
    const uint8_t type = message[0];
    if (starts_tls_hello(message) && !is_established()) facts_.values[kEstablished] = 0;
    if (starts_tls_hello(message) && type == kServerHello) note_server_hello(message, context.side);
    if (const auto name = type == kClientHello ? TlsHello(message).server_name() : std::nullopt)
      context.name_server(*name);
    if (type == kTlsCertificate || type == kServerHelloDone || type == kClientKeyExchange) facts_.values[kResumed] = 0;
    // Finite-field parameters start with their length, of which 3 is no usual first byte.
    if (type == kServerKeyExchange && message.has(4, 4) && message[4] == kNamedCurve && message[5] <= 1) {
      facts_.values[kGroup] = load_be16(message.data + 5);
    }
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

void TlsSession::note_established(ParseContext& context) {
  facts_.values[kEstablished] = 1;
  context.note_facts(facts());
}

}  // namespace tq
