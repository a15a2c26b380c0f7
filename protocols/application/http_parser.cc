// Cuts an HTTP/1 connection into messages, by section 6 of RFC 9112, and pairs them in order.
#include <strings.h>

#include "base/saturate.h"
#include "protocols/application/dns_over_http.h"
#include "protocols/application/files/http_body.h"
#include "protocols/application/http.h"
#include "protocols/application/http_queue.h"

namespace tq {
namespace {

bool equals_in_any_case(std::string_view text, std::string_view lower) {
  return text.size() == lower.size() && strncasecmp(text.data(), lower.data(), lower.size()) == 0;
}

// What a head says of its body.
struct HttpFraming {
  explicit HttpFraming(std::string_view head) {
    take_http_line(head);
    for (auto line = take_http_line(head); line && !line->empty(); line = take_http_line(head)) {
      const auto value_of = [&](std::string_view name) { return http_line_value(*line, name); };
      if (const auto codings = value_of("transfer-encoding"); codings && !equals_in_any_case(*codings, "identity")) {
        is_coded = true;
        is_chunked = equals_in_any_case(without_blanks(codings->substr(codings->rfind(',') + 1)), "chunked");
      } else if (const auto digits = value_of("content-length"); digits && !length) {
        length = http_number(*digits, 10);
      } else if (const auto name = value_of("host"); name && host.empty()) {
        host = *name;
      } else if (const auto expectation = value_of("expect")) {
        asks_leave = equals_in_any_case(*expectation, "100-continue");
      }
    }
  }

  bool is_coded = false;
  bool is_chunked = false;
  bool asks_leave = false;  // to send the body
  std::optional<int64_t> length;
  std::string_view host;
};

class HttpParser final : public MessageParser {
 public:
  explicit HttpParser(Heap& heap)
      : bodies_{HttpBody(heap), HttpBody(heap)}, dns_{DnsOverHttp(heap), DnsOverHttp(heap)}, queue_(heap) {}

  ParseStep data(Bytes bytes, ParseContext& context) override {
    Direction& own = from_[context.side];
    switch (own.expects) {
      case Expects::BodyOrHead:
        return own.speaks_responses ? body_or_head(bytes, context) : body_or_request(bytes, context);
      case Expects::ChunkSize: return chunk_size(bytes, context);
      case Expects::Trailer: return trailer(bytes, context);
      default: return head(bytes, context);
    }
  }

  void body(Bytes bytes, uint64_t missing, ParseContext& context) override {
    missing ? bodies_[context.side].miss(missing) : bodies_[context.side].add(bytes, context);
    dns_[context.side].add(bytes);
  }

  void skipped(Skipped body, ParseContext& context) override {
    Direction& own = from_[context.side];
    own.missed += static_cast<int64_t>(body.missing);
    if (own.expects == Expects::Body) finish_body(own.length, body.ends_here, context);
  }

  void interrupt(Break why, Bytes held, std::optional<Skipped> body, ParseContext& context) override {
    Direction& own = from_[context.side];
    const Direction& peer = from_[1 - context.side];
    const bool speaks_responses = own.has_spoken ? own.speaks_responses : peer.has_spoken && !peer.speaks_responses;
    if (own.expects == Expects::Head) {
      const bool shows_head = why == Break::Cut && !held.empty() && http_start_of(held.text()) >= HttpStart::Likely;
      if (shows_head) add_head(held, false, context);
      if (loses_message(why, held)) context.give_up();
      if (why == Break::Gap && speaks_responses) queue_.lose_responses();
    } else {
      const int64_t passed = body ? static_cast<int64_t>(body->size) : 0;
      const bool is_sized = own.expects == Expects::Body || own.expects == Expects::BodyOrHead;
      own.missed += (body ? static_cast<int64_t>(body->missing) : 0) + (is_sized ? own.length - passed : 0);
      const std::optional<int64_t> length = is_sized                      ? own.length
                                            : own.expects == Expects::End ? std::optional(passed)
                                                                          : std::nullopt;
      const bool ends_here = why == Break::Cut || (why == Break::Closed && own.expects == Expects::End);
      bodies_[context.side].close(own.expects == Expects::Trailer ||
                                  (why == Break::Closed && own.expects == Expects::End));
      finish_body(length, ends_here, context);
    }
    if (why == Break::Gap && !speaks_responses) queue_.lose_requests();
    if (why != Break::Closed && (speaks_responses || why != Break::Gap)) queue_.doubt();
    own.scanned = 0;
  }

 private:
  enum class Expects : uint8_t { Head, Body, BodyOrHead, ChunkSize, Trailer, End };
  // As the declaration of `http` reads them.
  enum Fact : uint8_t { kBodyLength, kBodyMissed, kFactCount };

  struct Direction {
    int64_t length = 0;  // of the body; so far, if it is chunked
    int64_t missed = 0;
    uint32_t scanned = 0;  // bytes that hold no end of the lines
    uint32_t ack = 0;      // at its head
    Expects expects = Expects::Head;
    bool may_answer_head = false;
    bool has_spoken = false;
    bool speaks_responses = false;
    bool is_answered = false;  // a final response has come since its request's head
  };

  // Up to the empty line that ends a head or a trailer; 0 if that has not come.
  static size_t size_of_lines(std::string_view text, Direction& own) {
    for (size_t at = text.find('\n', own.scanned); at != text.npos; at = text.find('\n', at + 1)) {
      const std::string_view next = text.substr(at + 1, 2);
      if (!next.starts_with('\n') && next != "\r\n") continue;
      own.scanned = 0;
      return at + (next[0] == '\n' ? 2 : 3);
    }
    own.scanned = static_cast<uint32_t>(text.size() - std::min<size_t>(text.size(), 2));
    return 0;
  }

  ParseStep head(Bytes bytes, ParseContext& context) {
    // A sender may put line ends between messages.
    if (bytes[0] == '\r' || bytes[0] == '\n') return {.used = 1};
    Direction& own = from_[context.side];
    // A line that goes on and on is looked at again only when it ends.
    const bool looks = own.scanned < 512;
    if (looks && http_start_of(bytes.text()) == HttpStart::None) return ParseStep::foreign();
    const size_t size = size_of_lines(bytes.text(), own);
    if (size == 0) return ParseStep::wait_for(bytes.size < kLargestHttpHead ? bytes.size + 1 : SIZE_MAX);
    if (!looks && http_start_of(bytes.text()) != HttpStart::Whole) return ParseStep::foreign();
    return add_head(bytes.first(size), true, context);
  }

  ParseStep add_head(Bytes head, bool is_whole, ParseContext& context) {
    Direction& own = from_[context.side];
    const std::string_view text = head.text();
    const HttpFraming framing(text);
    if (!own.has_spoken && context.position != 0) queue_.doubt();
    own = {.ack = context.ack, .has_spoken = true, .speaks_responses = text.starts_with("HTTP/")};
    Message message{.bytes = head, .role = Message::Role::Request};
    ParseStep step{.used = head.size};
    Expects body = framing.is_chunked                        ? Expects::ChunkSize
                   : framing.length > 0 && !framing.is_coded ? Expects::Body
                                                             : Expects::Head;
    if (own.speaks_responses) {
      const int64_t status =
          http_number(without_blanks(text.substr(std::min<size_t>(text.size(), 8), 8)), 10).value_or(0);
      const bool is_interim = status >= 100 && status < 200 && status != 101;
      const HttpQueue::Request request = queue_.answer(context, !is_interim);
      // The final response to a request that is upgraded to HTTP/2 comes in that protocol.
      const bool goes_on = is_interim || (status == 101 && http_field(head, "upgrade") == Bytes::of("h2c"));
      message.role = goes_on ? Message::Role::InterimResponse : Message::Role::Response;
      message.pair = request.pair;
      own.may_answer_head = request.is_head;
      from_[1 - context.side].is_answered |= !is_interim;
      if (status == 101 || (request.is_connect && status / 100 == 2)) step.next = ParseStep::Next::Switched;
      if (is_interim || status == 204 || status == 304 || (request.is_head && request.pair) ||
          step.next == ParseStep::Next::Switched) {
        body = Expects::Head;
      } else if (body == Expects::Body && !request.pair) {
        body = Expects::BodyOrHead;
      } else if (!framing.is_chunked && (framing.is_coded || !framing.length)) {
        // With its request unseen, it may open a tunnel.
        const bool may_tunnel = !request.pair && status == 200 && text.find("onnection established") != text.npos;
        body = may_tunnel ? Expects::Head : Expects::End;
      }
    } else {
      message.pair = queue_.add({.received = context.received,
                                 .is_head = text.starts_with("HEAD "),
                                 .is_connect = text.starts_with("CONNECT ")});
      if (framing.asks_leave && body == Expects::Body) body = Expects::BodyOrHead;
      if (!framing.host.empty()) context.name_server(Bytes::of(host_without_port(framing.host)));
    }
    own.expects = is_whole ? body : Expects::Head;
    own.length = body == Expects::Body || body == Expects::BodyOrHead ? framing.length.value_or(0) : 0;
    message.has_body = own.expects != Expects::Head;
    NumberFacts<kFactCount> facts('H');
    if (own.length || (is_whole && !message.has_body)) facts.values[kBodyLength] = own.length;
    if (is_whole && !message.has_body) facts.values[kBodyMissed] = 0;
    message.facts = facts.bytes();
    context.add(message);
    if (message.has_body) bodies_[context.side].open(head, message.pair, context);
    dns_[context.side].open(head, message.pair, context);
    step.skip = own.expects == Expects::Body ? own.length : own.expects == Expects::End ? ParseStep::kToTheEnd : 0;
    return step;
  }

  // The response to a HEAD announces a body that does not come. Where the request is not known, what starts as a
  // response is one if a HEAD is waiting, or if it starts a segment and the client may have asked again.
  ParseStep body_or_head(Bytes bytes, ParseContext& context) {
    Direction& own = from_[context.side];
    constexpr std::string_view kVersion = "HTTP/1.";
    const bool may_be_head =
        own.may_answer_head || (context.starts_segment && (context.ack != own.ack || !context.received));
    if (own.may_answer_head && bytes.size < kVersion.size() && kVersion.starts_with(bytes.text()))
      return ParseStep::wait_for(bytes.size + 1);
    if (may_be_head && bytes.text().starts_with(kVersion)) {
      finish_body(0, false, context);
      return head(bytes, context);
    }
    own.expects = Expects::Body;
    return {.skip = static_cast<uint64_t>(own.length)};
  }

  // A client that has asked whether to send its body need not, once it has the final response (RFC 9110, 10.1.1).
  ParseStep body_or_request(Bytes bytes, ParseContext& context) {
    Direction& own = from_[context.side];
    constexpr int64_t kLongestMethod = 16;
    if (own.is_answered &&
        http_start_of(bytes.first(std::max(own.length, kLongestMethod)).text()) >= HttpStart::Likely) {
      finish_body(0, false, context);
      return head(bytes, context);
    }
    own.expects = Expects::Body;
    return {.skip = static_cast<uint64_t>(own.length)};
  }

  ParseStep chunk_size(Bytes bytes, ParseContext& context) {
    constexpr size_t kLongestLine = 1024;
    if (bytes[0] == '\r' || bytes[0] == '\n') return {.used = 1};
    std::string_view rest = bytes.first(kLongestLine).text();
    const std::optional<int64_t> size = http_number(rest, 16);
    if (!size || *size > int64_t{1} << 48) return ParseStep::foreign();
    const std::optional<std::string_view> line = take_http_line(rest);
    if (!line) return bytes.size < kLongestLine ? ParseStep::wait_for(bytes.size + 1) : ParseStep::foreign();
    const std::string_view after =
        without_blanks(line->substr(std::min(line->size(), line->find_first_not_of("0123456789abcdefABCDEF"))));
    if (!after.empty() && after[0] != ';') return ParseStep::foreign();
    Direction& own = from_[context.side];
    own.length = saturated_add(own.length, *size);
    const size_t used = bytes.first(kLongestLine).size - rest.size();
    if (*size > 0) return {.used = used, .skip = static_cast<uint64_t>(*size)};
    // The line's end stays, as the start of the trailer.
    own.expects = Expects::Trailer;
    return {.used = used - 1};
  }

  ParseStep trailer(Bytes bytes, ParseContext& context) {
    Direction& own = from_[context.side];
    const size_t size = size_of_lines(bytes.text(), own);
    if (size == 0) return ParseStep::wait_for(bytes.size < kLargestHttpHead ? bytes.size + 1 : SIZE_MAX);
    finish_body(own.length, true, context);
    return {.used = size};
  }

  void finish_body(std::optional<int64_t> length, bool ends_here, ParseContext& context) {
    Direction& own = from_[context.side];
    NumberFacts<kFactCount> facts('H');
    if (length) facts.values = {*length, *length ? own.missed : 0};
    own.expects = Expects::Head;
    bodies_[context.side].close(true);
    dns_[context.side].close(length && !own.missed, context);
    context.end_body(facts.bytes(), ends_here);
  }

  Direction from_[2];
  HttpBody bodies_[2];
  DnsOverHttp dns_[2];
  HttpQueue queue_;
};

Fit probe_http(const PayloadSample& sample) {
  // A line that is longer than this is taken on trust.
  constexpr size_t kLongEnough = 256;
  const std::string_view text = sample.text();
  switch (http_start_of(text)) {
    case HttpStart::None: return Fit::NotMine;
    case HttpStart::Whole: return Fit::Certain;
    case HttpStart::Likely: return text.size() >= kLongEnough || sample.is_cut() ? Fit::Certain : Fit::Unsure;
    case HttpStart::Maybe: break;
  }
  return text.size() < kLongEnough ? Fit::Unsure : certain_if(text.substr(0, 32).find(" /") != text.npos);
}

// Where the request line starts whose version is at `version`, if it is one. What is before it may be the end of a
// body, or the gap may have taken the start of its method.
std::optional<size_t> start_of_request(std::string_view text, size_t version) {
  if (version < 4 || text[version - 1] != ' ') return std::nullopt;
  size_t end = version - 1;
  while (end > 0 && static_cast<uint8_t>(text[end - 1]) > ' ') --end;
  if (end < 2 || end == version - 1 || text[--end] != ' ') return std::nullopt;
  size_t start = end;
  const auto is_in_method = [](char c) { return (c >= 'A' && c <= 'Z') || c == '_' || c == '-'; };
  while (start > 0 && is_in_method(text[start - 1])) --start;
  const std::string_view word = text.substr(start, end - start);
  const size_t common = common_method_at_end(word);
  const bool is_compound = common && common < word.size() &&
                           (word[word.size() - common - 1] == '_' || word[word.size() - common - 1] == '-');
  if (common && !is_compound) return end - common;
  return word.size() >= 3 && !ends_common_method(word) ? std::optional(start) : std::nullopt;
}

SearchResult search_http(const PayloadSample& sample) {
  constexpr size_t kLongestHeldLine = 8192;
  const std::string_view text = sample.text();
  for (size_t at = text.find("HTTP/1."); at != text.npos; at = text.find("HTTP/1.", at + 1)) {
    for (const std::optional<size_t> start : {std::optional(at), start_of_request(text, at)}) {
      if (start && http_start_of(text.substr(*start, at - *start + 256)) == HttpStart::Whole) return {*start, true};
    }
  }
  if (sample.is_cut() && http_start_of(text) == HttpStart::Likely) return {0, true};
  // The last line may be the start of one.
  size_t start = text.size() - static_cast<size_t>(text.ends_with('\r'));
  while (start > 0 && text.size() - start < kLongestHeldLine && static_cast<uint8_t>(text[start - 1]) >= ' ') --start;
  // The tail of a long line is of use only if it can hold a method and a target.
  return {text.size() - start < kLongestHeldLine ? start : text.size() - kLongestHeldLine / 8};
}

Speaker http_speaker(const PayloadSample& sample) {
  if (http_start_of(sample.text()) < HttpStart::Likely) return Speaker::Unknown;
  return sample.text().starts_with("HTTP/") ? Speaker::Server : Speaker::Client;
}

const bool kHttpParserRegistered = register_application({
    .name = "http",
    .transports = kOverTcp,
    .ports = {80, 8080},
    .probe = probe_http,
    .speaker = http_speaker,
    .make_parser = [](Heap& heap) { return make_parser<HttpParser>(heap, heap); },
    .search = search_http,
    .rank = 2,
    .names_server = true,
    .carries_others = true,
});

}  // namespace
}  // namespace tq
