#include "protocols/application/http2/streams.h"

#include "protocols/application/http.h"
#include "protocols/application/http2/header_decoder.h"
#include "protocols/application/made_messages.h"

namespace tq {
namespace {

const ApplicationProtocol& http_application() {
  static const ApplicationProtocol& protocol = application_named("http");
  return protocol;
}

// As the declaration of `http` reads them.
NumberFacts<4> facts_of_stream(uint32_t stream, std::optional<int64_t> length, int64_t missed,
                               std::optional<bool> is_https) {
  NumberFacts<4> facts('H');
  facts.values = {length.value_or(facts.kMissing), length ? missed : facts.kMissing, stream,
                  is_https ? int64_t{*is_https} : facts.kMissing};
  return facts;
}

// A block's fields, sorted into those that HTTP/1 has in its first line and the others.
struct Http2Fields {
  explicit Http2Fields(std::string_view lines) {
    std::string cookie;
    while (const auto line = take_http_line(lines)) {
      const std::string_view name = line->substr(0, line->find(": "));
      const std::string_view value = line->substr(name.size() + 2);
      if (name == ":method") method = value;
      if (name == ":path") path = value;
      if (name == ":authority") authority = value;
      if (name == "host" && host.empty()) host = value;
      if (name == ":scheme" && (value == "http" || value == "https")) is_https = value == "https";
      if (name == ":status") status = value;
      if (name == ":protocol") protocol = value;
      if (name == "content-length") length = http_number(value, 10);
      if (name == "cookie") {
        cookie.append(cookie.empty() ? "cookie: " : "; ").append(value);
      } else if (!name.starts_with(':') && name != HeaderDecoder::kUnknown) {
        others.append(*line).append("\r\n");
      }
    }
    if (!cookie.empty()) others.append(cookie).append("\r\n");
  }

  bool is_request() const { return !method.empty() && method.find_first_of(" /") == method.npos; }
  bool is_response() const { return status.size() == 3 && http_number(status, 10) >= 100; }

  std::string head() const {
    std::string text;
    if (!is_request()) return text.append("HTTP/2 ").append(status).append("\r\n").append(others).append("\r\n");
    text.append(method).append(" ");
    const std::string_view target = path.empty() && method == "CONNECT" ? authority : path;
    for (const char c : target.empty() ? HeaderDecoder::kUnknown : target) c == ' ' ? text += "%20" : text += c;
    text += " HTTP/2\r\n";
    if (!authority.empty()) text.append("host: ").append(authority).append("\r\n");
    if (!protocol.empty()) text.append("upgrade: ").append(protocol).append("\r\n");
    return text.append(others).append("\r\n");
  }

  std::string_view method;
  std::string_view path;
  std::string_view authority;
  std::string_view host;
  std::string_view status;
  std::string_view protocol;
  std::optional<int64_t> length;
  std::optional<bool> is_https;
  std::string others;
};

// While it lives, the context is of one stream's HTTP messages.
class InStream {
 public:
  InStream(uint32_t stream, ParseContext& context) : http_(http_application(), context), context_(context) {
    context.stream = stream;
  }
  InStream(const InStream&) = delete;
  InStream& operator=(const InStream&) = delete;
  ~InStream() { context_.stream = 0; }

 private:
  ReadingAs http_;
  ParseContext& context_;
};

}  // namespace

Http2Streams::Body* Http2Streams::find(Side side, uint32_t stream) {
  const auto found = bodies_.find({side, stream});
  return found == bodies_.end() ? nullptr : &found->second;
}

void Http2Streams::headers(uint32_t stream, Bytes lines, bool ends, bool is_promise, ParseContext& context) {
  constexpr size_t kMostBodies = 1024;
  const Http2Fields fields(lines.text());
  if (find(context.side, stream)) {
    {
      const InStream in_stream(stream, context);
      context.extend_body(Bytes::of(fields.others));
    }
    if (ends) end(stream, true, true, context);
    return;
  }
  const bool is_request = fields.is_request();
  if (!is_request && (is_promise || !fields.is_response())) return;
  const bool is_interim = !is_request && fields.status[0] == '1';
  const Body* request = is_request ? nullptr : find(1 - context.side, stream);
  // The messages of a WebSocket are no body (RFC 8441).
  const bool is_web_socket =
      is_request ? fields.protocol == "websocket" : request && request->web_socket && fields.status[0] == '2';
  const bool goes_on = !ends && !is_interim && !is_promise;
  const bool has_body = goes_on && !is_web_socket;
  if (goes_on && bodies_.size() >= kMostBodies) {
    const auto oldest = bodies_.lower_bound({context.side, 0});
    if (oldest != bodies_.end() && oldest->first.first == context.side) {
      end(oldest->first.second, false, false, context);
      const ReadingAs http(http_application(), context);
      context.give_up();
    }
  }

  const InStream in_stream(stream, context);
  const std::string head = fields.head();
  // So the first stream answers the request that upgraded the connection, which was the first too.
  const uint64_t pair = stream - 1;
  Body* body = goes_on ? &bodies_.try_emplace({context.side, stream}, heap_).first->second : nullptr;
  if (has_body) body->announced = fields.length;
  if (has_body) body->is_https = fields.is_https;
  if (goes_on && is_web_socket) body->web_socket.emplace(heap_);
  const std::string_view host = fields.authority.empty() && is_request ? fields.host : fields.authority;
  if (!host.empty() && !is_promise) context.name_server(Bytes::of(host_without_port(host)));
  const auto facts = facts_of_stream(stream, has_body ? std::nullopt : std::optional(0), 0, fields.is_https);
  context.add({.bytes = Bytes::of(head),
               .facts = facts.bytes(),
               .role = is_request   ? Message::Role::Request
                       : is_interim ? Message::Role::InterimResponse
                                    : Message::Role::Response,
               .pair = pair,
               .tag = kHttp2Head,
               .has_body = has_body,
               .is_promise = is_promise});
  if (has_body) body->file.open(Bytes::of(head), pair, context);
  if (has_body) body->dns.open(Bytes::of(head), pair, context);
  if (!goes_on && is_request && !is_promise) DnsOverHttp(heap_).open(Bytes::of(head), pair, context);
}

void Http2Streams::data(uint32_t stream, Bytes bytes, uint64_t missing, ParseContext& context) {
  Body* body = find(context.side, stream);
  if (!body) return;
  if (body->web_socket) return body->web_socket->add(bytes, missing, context);
  const InStream in_stream(stream, context);
  body->length += static_cast<int64_t>(bytes.size + missing);
  body->missed += static_cast<int64_t>(missing);
  missing ? body->file.miss(missing) : body->file.add(bytes, context);
  body->dns.add(bytes);
  if (!missing) context.extend_body({});
}

void Http2Streams::end(uint32_t stream, bool is_whole, bool ends_here, ParseContext& context) {
  Body* body = find(context.side, stream);
  if (!body) return;
  if (body->web_socket) body->web_socket->interrupt(context);
  const InStream in_stream(stream, context);
  const std::optional<int64_t> length = is_whole ? body->length : body->announced;
  const int64_t unsent = std::max<int64_t>(length.value_or(0) - body->length, 0);
  body->file.close(is_whole);
  body->dns.close(is_whole && !body->missed, context);
  context.end_body(facts_of_stream(stream, length, body->missed + unsent, body->is_https).bytes(), ends_here);
  bodies_.erase({context.side, stream});
}

void Http2Streams::reset(uint32_t stream, ParseContext& context) {
  for (int i = 0; i < 2; ++i) {
    end(stream, false, false, context);
    context.side = 1 - context.side;
  }
}

void Http2Streams::end_all(ParseContext& context) {
  for (auto each = bodies_.lower_bound({context.side, 0}); each != bodies_.end() && each->first.first == context.side;)
    end((each++)->first.second, false, false, context);
}

}  // namespace tq
