// The parsers that find the files in SMB2, SMTP, FTP and TFTP.
#pragma once

#include "protocols/application/files/carried_file.h"
#include "protocols/application/parser.h"

namespace tq {

// What a control connection, or a TFTP request, has announced of another flow. The file's name follows it.
struct DataChannel {
  enum class Kind : uint16_t { FtpUnknown, FtpListing, FtpFile, FtpRange, Tftp };

  Kind kind = Kind::FtpUnknown;
  uint16_t block_size = 512;  // of TFTP
};

bool carries_files(const ApplicationProtocol& protocol);
// `channel` is a DataChannel and a name.
const ApplicationProtocol& protocol_of_channel(Bytes channel);
// The protocol's parser, which also opens its files. `channel` stays that of the packet that is being read.
MessageParser* make_file_parser(const ApplicationProtocol& protocol, const Bytes& channel, Heap& heap);

// A parser that leaves the messages to a declared one, and watches the bytes that it takes.
class WatchingParser : public MessageParser {
 public:
  WatchingParser(MessageParser* inner, Heap& heap) : heap_(heap), inner_(inner) {}
  ~WatchingParser() override { destroy_parser(inner_, heap_); }

  ParseStep data(Bytes bytes, ParseContext& context) final {
    const ParseStep step = inner_->data(bytes, context);
    if (step.used) took(bytes.first(step.used), step.skip, context);
    return step;
  }
  void interrupt(Break why, Bytes held, std::optional<Skipped> body, ParseContext& context) final {
    inner_->interrupt(why, held, body, context);
    broke(why, context);
  }
  bool is_in_body(Side side) const final { return inner_->is_in_body(side); }

 protected:
  // `skip` more bytes of the message go to body().
  virtual void took(Bytes bytes, uint64_t skip, ParseContext& context) = 0;
  virtual void broke(Break why, ParseContext& context) = 0;

  Heap& heap_;

 private:
  MessageParser* inner_;
};

MessageParser* watch_smb2(MessageParser* inner, Heap& heap);
MessageParser* watch_smtp(MessageParser* inner, Heap& heap);

}  // namespace tq
