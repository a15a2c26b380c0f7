// Each mail of an SMTP connection is a file, and so is each of its attachments (RFC 5321, 3030).
#include "base/ascii.h"
#include "protocols/application/files/file_parsers.h"
#include "protocols/application/files/mime.h"

namespace tq {
namespace {

class SmtpFiles final : public WatchingParser {
 public:
  using WatchingParser::WatchingParser;

  void body(Bytes bytes, uint64_t missing, ParseContext& context) override {
    if (!mail_ || context.side != sender_) return;
    if (!missing) return add(bytes, context);
    mail_->miss(missing);
    parts_->miss(missing);
  }
  void skipped(Skipped /*body*/, ParseContext& context) override {
    if (is_last_chunk_ && context.side == sender_) close(true);
  }

 private:
  // A line of the mail that starts with a dot has another put before it, and a dot alone ends the mail.
  enum class Place : uint8_t { Commands, LineStart, AfterDot, AfterDotAndReturn, InLine };

  void took(Bytes bytes, uint64_t skip, ParseContext& context) override {
    if (place_ != Place::Commands) return context.side == sender_ ? add_stuffed(bytes, context) : void();
    const std::string line = lower_case(bytes.first(64).text());
    if (line.starts_with("data") && line.find_first_not_of(" \r\n", 4) == line.npos) {
      open(context);
      place_ = Place::LineStart;
    } else if (line.starts_with("bdat ")) {
      if (!mail_) open(context);
      is_last_chunk_ = line.find("last") != line.npos;
      if (is_last_chunk_ && skip == 0) close(true);
    } else if (line.starts_with("rset") || line.starts_with("mail from")) {
      close(false);
    }
  }

  void broke(Break why, ParseContext& context) override {
    if (context.side != sender_) return;
    if (mail_ && (why == Break::Gap || why == Break::Cut)) {
      mail_->miss(0);
      parts_->miss(0);
    }
    close(false);
  }

  void add_stuffed(Bytes bytes, ParseContext& context) {
    while (!bytes.empty()) {
      size_t used = 1;
      if (place_ == Place::LineStart && bytes[0] == '.') {
        place_ = Place::AfterDot;
      } else if (place_ == Place::AfterDot && bytes[0] == '\r') {
        place_ = Place::AfterDotAndReturn;
      } else if (place_ == Place::AfterDotAndReturn && bytes[0] == '\n') {
        return close(true);
      } else {
        if (place_ == Place::AfterDotAndReturn) add(Bytes::of("\r"), context);
        const Bytes line = bytes.first(std::min(bytes.text().find('\n'), bytes.size) + 1);
        add(line, context);
        place_ = line.text().ends_with('\n') ? Place::LineStart : Place::InLine;
        used = line.size;
      }
      bytes = bytes.from(used);
    }
  }

  void open(ParseContext& context) {
    close(false);
    const FileStart start{.source = "SMTP", .is_mail = true};
    sender_ = context.side;
    if ((mail_ = context.open_file(start))) parts_.emplace(start, heap_);
  }
  void add(Bytes bytes, ParseContext& context) {
    if (!mail_) return;
    mail_->add(bytes);
    parts_->add(bytes, context);
  }
  void close(bool has_ended) {
    place_ = Place::Commands;
    if (!mail_) return;
    parts_->close(has_ended);
    std::exchange(mail_, nullptr)->close(has_ended);
  }

  CarriedFile* mail_ = nullptr;
  std::optional<MimeReader> parts_;  // while there is a mail
  Side sender_ = 0;
  Place place_ = Place::Commands;
  bool is_last_chunk_ = false;
};

}  // namespace

MessageParser* watch_smtp(MessageParser* inner, Heap& heap) { return make_parser<SmtpFiles>(heap, inner, heap); }

}  // namespace tq
