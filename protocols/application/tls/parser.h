// Cuts a TLS connection into messages: each record, or the run of records over which a handshake message is split.
#pragma once

#include "protocols/application/tls/session.h"
#include "protocols/application/tls/syntax.h"

namespace tq {

class TlsParser final : public MessageParser {
 public:
  ParseStep data(Bytes bytes, ParseContext& context) override;
  void skipped(Skipped body, ParseContext& context) override;
  void interrupt(Break why, Bytes held, std::optional<Skipped> body, ParseContext& context) override;
  bool knows_all() const override { return session_.is_established(); }

  // Gives a handshake message or an alert that was decrypted, and put into records again.
  void add_opened(Bytes records, ParseContext& context);

 private:
  using Header = std::array<uint8_t, kTlsRecordHeader>;

  static Header header_of(Bytes record);
  ParseStep add(Bytes records, size_t used, ParseContext& context) const;
  ParseStep take_ssl2_hello(Bytes bytes, ParseContext& context);
  void add_handshake(Bytes records, ParseContext& context);

  TlsSession session_;
  Header headers_[2] = {};  // of the records that are being passed over
};

}  // namespace tq
