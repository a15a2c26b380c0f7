#include "protocols/application/files/file_parsers.h"

#include "base/hash.h"
#include "protocols/decode/layers.h"

namespace tq {
namespace {

// All that a data connection carries is one file, which ends when its sender closes (RFC 959, stream mode).
class FtpDataParser final : public MessageParser {
 public:
  FtpDataParser(Bytes channel, Heap& heap)
      : kind_(load<DataChannel>(channel.data).kind), name_(channel.from(sizeof(DataChannel)).text(), &heap) {}

  ParseStep data(Bytes /*bytes*/, ParseContext& /*context*/) override { return {.skip = ParseStep::kToTheEnd}; }
  void body(Bytes bytes, uint64_t missing, ParseContext& context) override {
    if (!sender_ && kind_ != DataChannel::Kind::FtpListing) {
      sender_ = context.side;
      file_ = context.open_file(
          {.source = "FTP_DATA", .name = Bytes::of(name_), .is_range = kind_ == DataChannel::Kind::FtpRange});
    }
    if (file_ && sender_ == context.side) missing ? file_->miss(missing) : file_->add(bytes);
  }
  void interrupt(Break why, Bytes /*held*/, std::optional<Skipped> /*body*/, ParseContext& context) override {
    if (file_ && sender_ == context.side) std::exchange(file_, nullptr)->close(why == Break::Closed);
  }

 private:
  DataChannel::Kind kind_;
  std::pmr::string name_;
  std::optional<Side> sender_;
  CarriedFile* file_ = nullptr;
};

// Blocks are numbered from 1, and the first that is short is the last (RFC 1350, 2348).
class TftpDataParser final : public MessageParser {
 public:
  explicit TftpDataParser(const Bytes& channel) : channel_(channel) {}

  ParseStep data(Bytes bytes, ParseContext& context) override {
    constexpr size_t kHeader = 4;
    if (channel_.empty() || !bytes.has(0, kHeader) || load_be16(bytes.data) != 3) return {};
    const uint16_t number = load_be16(bytes.data + 2);
    const size_t block_size = load<DataChannel>(channel_.data).block_size;
    const Bytes name = channel_.from(sizeof(DataChannel));
    // The same ports may serve for another file.
    if (const uint64_t id = hash_bytes(channel_, 0);
        id != std::exchange(id_, id) || (!file_ && number == 1 && last_ > 1)) {
      if (file_) file_->close(false);
      file_ = context.open_file({.source = "TFTP", .name = name});
      last_ = 0;
    }
    // After 65535, some senders go on from 0 and others from 1.
    const auto lost = static_cast<int16_t>(last_ == UINT16_MAX && number == 1 ? 0 : number - last_ - 1);
    if (!file_ || lost < 0) return {};
    last_ = number;
    const auto size = static_cast<size_t>(payload_of(*context.packet).length) - kHeader;
    if (lost) file_->miss(lost * block_size);
    file_->add(bytes.from(kHeader));
    if (size > bytes.size - kHeader) file_->miss(size - (bytes.size - kHeader));
    if (size < block_size) std::exchange(file_, nullptr)->close(true);
    return {};
  }
  void interrupt(Break /*why*/, Bytes /*held*/, std::optional<Skipped> /*body*/, ParseContext& /*context*/) override {}

 private:
  const Bytes& channel_;
  CarriedFile* file_ = nullptr;
  uint64_t id_ = 0;
  uint16_t last_ = 0;
};

const ApplicationProtocol kFtpData{.name = "ftp-data"};
const ApplicationProtocol kTftpData{.name = "tftp-data"};

}  // namespace

bool carries_files(const ApplicationProtocol& protocol) {
  return &protocol == &kFtpData || &protocol == &kTftpData || protocol.has_fields_of("http") ||
         protocol.has_fields_of("smb2") || protocol.has_fields_of("smtp");
}

const ApplicationProtocol& protocol_of_channel(Bytes channel) {
  return load<DataChannel>(channel.data).kind == DataChannel::Kind::Tftp ? kTftpData : kFtpData;
}

MessageParser* make_file_parser(const ApplicationProtocol& protocol, const Bytes& channel, Heap& heap) {
  if (&protocol == &kFtpData) return make_parser<FtpDataParser>(heap, channel, heap);
  if (&protocol == &kTftpData) return make_parser<TftpDataParser>(heap, channel);
  MessageParser* parser = protocol.make_parser(heap);
  return protocol.has_fields_of("smb2")   ? watch_smb2(parser, heap)
         : protocol.has_fields_of("smtp") ? watch_smtp(parser, heap)
                                          : parser;
}

}  // namespace tq
