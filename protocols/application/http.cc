// The heads of HTTP/1 requests and responses (RFC 9112). Told by content, on any TCP port.
#include "protocols/application/http.h"

#include <strings.h>

#include <charconv>

#include "protocols/application/messages.h"
#include "protocols/declare.h"

namespace tq {
namespace {

constexpr std::string_view kCommonMethods[] = {
    "GET",   "POST", "HEAD", "PUT",    "DELETE", "OPTIONS", "CONNECT", "PROPPATCH", "PATCH", "TRACE",       "PROPFIND",
    "MKCOL", "COPY", "MOVE", "UNLOCK", "LOCK",   "REPORT",  "SEARCH",  "NOTIFY",    "PURGE", "UNSUBSCRIBE", "SUBSCRIBE",
};

bool is_token_character(char c) {
  return (c >= 'A' && c <= 'Z') || (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') ||
         (c && std::strchr("!#$%&'*+-.^_`|~", c));
}

HttpStart status_line_start(std::string_view text) {
  constexpr std::string_view kShape = "HTTP/1.0 000";
  for (size_t i = 7; i < std::min(text.size(), kShape.size()); ++i) {
    const bool fits =
        kShape[i] == ' ' ? text[i] == ' ' : (text[i] >= '0' && text[i] <= '9') || (i > 8 && text[9] == ' ');
    if (!fits) return HttpStart::None;
  }
  return text.size() >= kShape.size() ? HttpStart::Whole : HttpStart::Likely;
}

}  // namespace

std::optional<std::string_view> take_http_line(std::string_view& text) {
  const size_t end = text.find('\n');
  if (end == text.npos) return std::nullopt;
  const std::string_view line = text.substr(0, end - (end > 0 && text[end - 1] == '\r'));
  text.remove_prefix(end + 1);
  return line;
}

HttpStart http_start_of(std::string_view text) {
  constexpr std::string_view kVersion = "HTTP/1.";
  constexpr size_t kLongestMethod = 64;
  if (text.starts_with(kVersion)) return status_line_start(text);
  if (kVersion.starts_with(text)) return HttpStart::Maybe;
  const size_t size = std::ranges::find_if_not(text.substr(0, kLongestMethod), is_token_character) - text.begin();
  if (size == text.size()) return HttpStart::Maybe;
  if (size == 0 || text[size] != ' ') return HttpStart::None;
  const bool is_common = std::ranges::count(kCommonMethods, text.substr(0, size)) > 0;
  std::string_view rest = text.substr(size + 1);
  const std::optional<std::string_view> line = take_http_line(rest);
  if (!line) {
    const auto is_control = [](char c) { return static_cast<uint8_t>(c) < ' ' && c != '\r'; };
    return is_common ? HttpStart::Likely : std::ranges::any_of(rest, is_control) ? HttpStart::None : HttpStart::Maybe;
  }
  // RTSP and SIP have some of the same methods. A sloppy line is let pass only if its method is common.
  const size_t version = line->rfind(kVersion);
  const bool is_exact =
      version != line->npos && version >= 2 && version + 8 == line->size() && line->find(' ') == version - 1;
  return is_exact || (is_common && version != line->npos) ? HttpStart::Whole : HttpStart::None;
}

size_t common_method_at_end(std::string_view word) {
  const auto* found =
      std::ranges::find_if(kCommonMethods, [word](std::string_view method) { return word.ends_with(method); });
  return found == std::end(kCommonMethods) ? 0 : found->size();
}

bool ends_common_method(std::string_view word) {
  return std::ranges::any_of(kCommonMethods, [word](std::string_view method) { return method.ends_with(word); });
}

std::string_view without_blanks(std::string_view value) {
  value.remove_prefix(std::min(value.size(), value.find_first_not_of(" \t")));
  return value.substr(0, value.find_last_not_of(" \t") + 1);
}

std::string_view host_without_port(std::string_view host) {
  if (host.starts_with('[')) return host.substr(1, host.find(']') - 1);
  return host.find(':') == host.rfind(':') ? host.substr(0, host.find(':')) : host;
}

std::optional<std::string_view> http_line_value(std::string_view line, std::string_view name) {
  const bool has_name =
      line.size() > name.size() && line[name.size()] == ':' && strncasecmp(line.data(), name.data(), name.size()) == 0;
  return has_name ? std::optional(without_blanks(line.substr(name.size() + 1))) : std::nullopt;
}

std::optional<Bytes> http_field(Bytes head, std::string_view name) {
  std::string_view rest = head.text();
  for (auto line = take_http_line(rest); line && !line->empty(); line = take_http_line(rest)) {
    if (const auto value = http_line_value(*line, name)) return Bytes::of(*value);
  }
  return std::nullopt;
}

std::optional<int64_t> http_number(std::string_view text, int base) {
  int64_t value = 0;
  const bool is_number = std::from_chars(text.data(), text.data() + text.size(), value, base).ec == std::errc();
  return is_number && value >= 0 ? std::optional(value) : std::nullopt;
}

namespace {

// With nothing known of the segments before.
bool starts_http_head(std::string_view text) { return http_start_of(text) >= HttpStart::Likely; }

// Up to the empty line that ends a head.
MessageExtent measure_http_lines(Bytes bytes) {
  std::string_view rest = bytes.text();
  while (const auto line = take_http_line(rest)) {
    if (line->empty()) return MessageExtent::of(bytes.size - rest.size(), bytes);
  }
  return bytes.size >= kLargestHttpHead ? MessageExtent{} : MessageExtent::of(bytes.size + 1, bytes);
}

MessageExtent measure_http(Bytes bytes, uint8_t /*mode*/, const Packet& segment) {
  if (!starts_http_head(bytes.text())) return {};
  MessageExtent extent = measure_http_lines(bytes);
  if (extent.verdict != MessageExtent::Verdict::Whole || extent.size == bytes.size || segment.reassembled)
    return extent;
  if (const std::optional<Bytes> length = http_field(bytes, "content-length"))
    extent.body = http_number(length->text(), 10).value_or(0);
  return extent;
}

// One of the three parts of the first line, if its end was captured. A reason phrase can hold spaces, and so can the
// target of a sloppy request, which then goes on to the version.
std::optional<Bytes> http_start_part(Bytes head, int64_t index) {
  std::string_view rest = head.text();
  const std::optional<std::string_view> whole = take_http_line(rest);
  std::string_view line = whole.value_or(rest);
  const bool is_request = !line.starts_with("HTTP/");
  for (int64_t part = 0; part < 2; ++part) {
    const size_t version = is_request && part == 1 ? line.rfind(" HTTP/") : line.npos;
    const size_t space = version != line.npos ? version : line.find(' ');
    if (part == index && (whole || space != line.npos)) return Bytes::of(without_blanks(line.substr(0, space)));
    if (space == line.npos) return std::nullopt;
    line.remove_prefix(std::min(line.size(), line.find_first_not_of(' ', space)));
  }
  return whole ? unless_empty(Bytes::of(line)) : std::nullopt;
}

std::optional<Bytes> http_start_line(Bytes payload) {
  std::string_view text = payload.text();
  return unless_empty(
      text.empty() || !starts_http_head(text) ? Bytes{} : Bytes::of(take_http_line(text).value_or("")).first(120));
}

const bool kHttpDefined[] = {
    define("_http_start_line", "", {kBytes}, kString, [](Bytes payload) { return http_start_line(payload); }),
    define("_http_head", "", {kPacket}, kBytes,
           [](const Call& call, const Packet& p) {
             const Bytes made = made_message(p, kHttp2Head);
             return unless_empty(made.empty() ? messages_of(p, measure_http, call.report) : made);
           },
           {.cost = 15}),
    define("_http_start", "", {kBytes, kInt}, kString,
           [](Bytes head, int64_t part) { return http_start_part(head, part); }),
    define("_http_field", "", {kBytes, kString}, kString,
           [](Bytes head, Bytes name) { return http_field(head, name.text()); }, {.cost = 50}),
    define("http_header(head, name)", "Any header field's value, as in http_header(http.head, \"etag\")",
           {kString, kString}, kString, [](Bytes head, Bytes name) { return http_field(head, name.text()); },
           {.cost = 50}),
    define("_http_lines", "", {kBytes}, kString, [](Bytes head) { return head.first(measure_http_lines(head).size); },
           {.cost = 50}),
    register_protocol({"http", R"(
type http at _http_head(_packet) when proto == 6 {            # HTTP: a segment that starts a request or response; after `messages`, HTTP/2's too
  response = string(slice(this, 0, 5)) == "HTTP/"             # The message is a response
  request = not response                                      # The message is a request
  request.method = if(request, _http_start(this, 0), null)    # Method
  request.uri = if(request, _http_start(this, 1), null)       # Target
  request.version = if(request, _http_start(this, 2), null)   # Version of a request
  host = _http_field(this, "host")                            # Host
  # HTTP/2 states the scheme, which behind a proxy need not be that of the connection.
  _is_https = _carries_messages(_packet) and (bool(_fact(_message_facts(_packet), "H", 3)) ?? _is_decrypted(_packet))
  _scheme = if(_is_https, "https://", "http://")
  _names_host = request.uri matches "^[a-z][-+.a-z0-9]*://" or (request.method == "CONNECT" and slice(request.uri, 0, 1) != "/")
  request.full_uri = if(_names_host, request.uri, concat(_scheme, host, if(request.uri == "*", "", request.uri)))   # Target, with the host
  response.version = if(response, _http_start(this, 0), null)     # Version of a response
  response.code = if(response, int(_http_start(this, 1)), null)   # Status code
  response.phrase = if(response, _http_start(this, 2), null)      # Reason phrase
  user_agent = _http_field(this, "user-agent")                # User-Agent
  referer = _http_field(this, "referer")                      # Referer
  accept = _http_field(this, "accept")                        # Accept
  accept_encoding = _http_field(this, "accept-encoding")      # Accept-Encoding
  accept_language = _http_field(this, "accept-language")      # Accept-Language
  authorization = _http_field(this, "authorization")          # Authorization
  cache_control = _http_field(this, "cache-control")          # The first Cache-Control
  connection = _http_field(this, "connection")                # Connection
  cookie = _http_field(this, "cookie")                        # Cookie
  set_cookie = _http_field(this, "set-cookie")                # The first Set-Cookie
  content_type = _http_field(this, "content-type")            # Content-Type
  content_length = int(_http_field(this, "content-length"))   # Content-Length
  content_encoding = _http_field(this, "content-encoding")    # Content-Encoding
  transfer_encoding = _http_field(this, "transfer-encoding")  # Transfer-Encoding
  date = _http_field(this, "date")                            # Date
  last_modified = _http_field(this, "last-modified")          # Last-Modified
  location = _http_field(this, "location")                    # Location
  server = _http_field(this, "server")                        # Server
  upgrade = _http_field(this, "upgrade")                      # Upgrade
  x_forwarded_for = _http_field(this, "x-forwarded-for")      # X-Forwarded-For
  time = _ts(_packet) - _time_of_request(_http_replies(_packet), _message_seq(_packet) ?? -1)   # Of a response: time since its request
  body_length = _fact(_message_facts(_packet), "H", 0)        # After `messages`: bytes in the body as it was sent, less its chunks' framing
  body_missed = _fact(_message_facts(_packet), "H", 1)        # After `messages`: those of them that were not captured
  head = _http_lines(this)                                    # The whole head, for http_header(); in HTTP/2, with the trailers
  stream_id = _fact(_message_facts(_packet), "H", 2)          # In HTTP/2: its stream, which is even if the server pushed it
})"}),
};

}  // namespace
}  // namespace tq
