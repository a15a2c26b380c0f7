// The attachments of the mails of an SMTP connection (RFC 5321, 3030).
#include "base/ascii.h"
#include "protocols/application/files/file_parsers.h"
#include "protocols/application/files/mime.h"

namespace tq {
namespace {

class SmtpFiles final : public WatchingParser {
 public:
  using WatchingParser::WatchingParser;

  void body(Bytes bytes, uint64_t missing, ParseContext& context) override {
    if (mail_ && context.side == sender_) missing ? mail_->miss(missing) : mail_->add(bytes, context);
  }
  void skipped(Skipped /*body*/, ParseContext& context) override {
    if (is_last_chunk_ && context.side == sender_) close(true);
  }

 private:
  // A line of the mail that starts with a dot has another put before it, and a dot alone ends the mail.
  enum class Place : uint8_t { Commands, LineStart, AfterDot, AfterDotAndReturn, InLine };

  void took(Bytes bytes, uint64_t skip, ParseContext& context) override {
    if (place_ != Place::Commands) {
      if (context.side == sender_) return add_stuffed(bytes, context);
      // The server may have refused the DATA.
      return is_in_body(sender_) ? void() : close(false);
    }
    const std::string line = lower_case(bytes.first(64).text());
    if (line.starts_with("data") && line.find_first_not_of(" \r\n", 4) == line.npos) {
      open(context.side);
      place_ = Place::LineStart;
    } else if (line.starts_with("bdat ")) {
      if (!mail_) open(context.side);
      is_last_chunk_ = line.find("last") != line.npos;
      if (is_last_chunk_ && skip == 0) close(true);
    } else if (line.starts_with("rset") || line.starts_with("mail from")) {
      close(false);
    }
  }

  // After a gap, the declared parser no longer knows that it is in a mail. So the later attachments are lost too.
  void broke(Break why, ParseContext& context) override {
    if (!mail_ || context.side != sender_) return;
    if (why == Break::Gap || why == Break::Cut) mail_->miss(0);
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
        if (place_ == Place::AfterDotAndReturn) mail_->add(Bytes::of("\r"), context);
        const Bytes line = bytes.first(std::min(bytes.text().find('\n'), bytes.size) + 1);
        mail_->add(line, context);
        place_ = line.text().ends_with('\n') ? Place::LineStart : Place::InLine;
        used = line.size;
      }
      bytes = bytes.from(used);
    }
  }

  void open(Side sender) {
    close(false);
    sender_ = sender;
    mail_.emplace(FileStart{.source = "SMTP"}, heap_);
  }
  void close(bool has_ended) {
    place_ = Place::Commands;
    if (mail_) mail_->close(has_ended);
    mail_.reset();
  }

  std::optional<MimeReader> mail_;
  Side sender_ = 0;
  Place place_ = Place::Commands;
  bool is_last_chunk_ = false;
};

}  // namespace

MessageParser* watch_smtp(MessageParser* inner, Heap& heap) { return make_parser<SmtpFiles>(heap, inner, heap); }

}  // namespace tq
