// What the two ends of a TLS, DTLS or QUIC connection have agreed, as far as that is sent in the clear.
#pragma once

#include "protocols/application/parser.h"

namespace tq {

class TlsSession {
 public:
  // Each also tells the context what it learns. `messages` may end in part of one.
  void note_handshake(Bytes messages, ParseContext& context);
  // The same for one that was decrypted.
  void note_opened(Bytes message, ParseContext& context);
  void note_change_cipher_spec(ParseContext& context);
  void note_data(size_t size, ParseContext& context);
  // For a record of DTLS 1.3, whose header has the low two bits of its epoch.
  void note_epoch(uint8_t epoch, ParseContext& context);
  void note_established(ParseContext& context);

  Bytes facts() const { return facts_.bytes(); }
  bool is_established() const { return facts_.values[kEstablished] == 1; }
  // Whether the side's handshake records are encrypted.
  bool is_encrypted(Side side) const { return changed_ >> side & 1; }

 private:
  // As the declarations read them.
  enum Fact : uint8_t { kVersion, kCipher, kGroup, kResumed, kEstablished, kFactCount };

  void note_server_hello(Bytes message, Side side);
  void note_key_exchange(Bytes body);
  bool is_version_13() const;

  NumberFacts<kFactCount> facts_{'T'};
  std::optional<Side> server_;  // once its hello has come
  uint8_t changed_ = 0;         // a bit for each side
  bool has_answered_ = false;   // the client of DTLS 1.3 has used its handshake keys
};

}  // namespace tq
