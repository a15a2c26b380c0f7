// The heads of HTTP/1 requests and responses (RFC 9112). Told by content, on any TCP port.
#include <strings.h>

#include <charconv>

#include "protocols/declare.h"
#include "protocols/application/messages.h"

namespace tq {
namespace {

constexpr size_t kLargestHttpHead = 128 << 10;
constexpr uint8_t kInChunkedBody = 1;

constexpr std::string_view kHttpStarts[] = {
    "HTTP/1.", "GET ",    "POST ",     "HEAD ",      "PUT ",   "DELETE ",    "OPTIONS ",     "CONNECT ",
    "PATCH ",  "TRACE ",  "PROPFIND ", "PROPPATCH ", "MKCOL ", "COPY ",      "MOVE ",        "LOCK ",
    "UNLOCK ", "REPORT ", "SEARCH ",   "NOTIFY ",    "PURGE ", "SUBSCRIBE ", "UNSUBSCRIBE ",
};

// Takes a line off the front, without its end; nothing if the end is not there.
std::optional<std::string_view> take_http_line(std::string_view& text) {
  const size_t end = text.find('\n');
  if (end == text.npos) return std::nullopt;
  const std::string_view line = text.substr(0, end - (end > 0 && text[end - 1] == '\r'));
  text.remove_prefix(end + 1);
  return line;
}

bool starts_http_head(std::string_view text) {
  if (text[0] < 'A' || text[0] > 'Z') return false;
  const auto fits = [&](std::string_view start) { return start.starts_with(text.substr(0, start.size())); };
  if (std::ranges::none_of(kHttpStarts, fits)) return false;
  // RTSP and SIP have some of the same methods.
  const std::optional<std::string_view> line = take_http_line(text);
  return !line || line->find("HTTP/1.") != line->npos;
}

// The value of the first field of a name in the head.
std::optional<Bytes> http_field(Bytes head, std::string_view name) {
  std::string_view rest = head.text();
  for (auto line = take_http_line(rest); line && !line->empty(); line = take_http_line(rest)) {
    if (line->size() <= name.size() || (*line)[name.size()] != ':') continue;
    if (strncasecmp(line->data(), name.data(), name.size()) != 0) continue;
    std::string_view value = line->substr(name.size() + 1);
    value.remove_prefix(std::min(value.size(), value.find_first_not_of(" \t")));
    return Bytes::of(value.substr(0, value.find_last_not_of(" \t") + 1));
  }
  return std::nullopt;
}

std::optional<int64_t> http_number(std::string_view text, int base) {
  int64_t value = 0;
  const bool is_number = std::from_chars(text.data(), text.data() + text.size(), value, base).ec == std::errc();
  return is_number && value >= 0 ? std::optional(value) : std::nullopt;
}

// Up to the empty line that ends a head, or a chunked body's trailer.
MessageExtent measure_http_lines(Bytes bytes) {
  std::string_view rest = bytes.text();
  while (const auto line = take_http_line(rest)) {
    if (line->empty()) return MessageExtent::of(bytes.size - rest.size(), bytes);
  }
  if (bytes.size >= kLargestHttpHead) return {};
  // The first few bytes may yet prove to be of another protocol.
  const size_t until = bytes.size > 256 ? kLargestHttpHead : 0;
  return {.verdict = MessageExtent::Verdict::Incomplete, .size = bytes.size + 1, .open_lines_until = until};
}

MessageExtent measure_http_chunk(Bytes bytes) {
  std::string_view rest = bytes.first(256).text();
  const std::optional<int64_t> size = http_number(rest, 16);
  if (!size) return {};
  if (*size == 0) return measure_http_lines(bytes);
  if (!take_http_line(rest)) return bytes.size < 256 ? MessageExtent::of(bytes.size + 1, bytes) : MessageExtent{};
  return {MessageExtent::Verdict::Whole, bytes.first(256).size - rest.size(), static_cast<uint64_t>(*size) + 2,
          kInChunkedBody};
}

MessageExtent measure_http(Bytes bytes, uint8_t mode, const Packet& /*segment*/) {
  if (mode == kInChunkedBody) return measure_http_chunk(bytes);
  if (!starts_http_head(bytes.text())) return {};
  MessageExtent extent = measure_http_lines(bytes);
  if (extent.verdict != MessageExtent::Verdict::Whole) return extent;
  if (http_field(bytes, "transfer-encoding").value_or(Bytes{}).text().ends_with("hunked")) {
    extent.mode = kInChunkedBody;
  } else if (const std::optional<Bytes> length = http_field(bytes, "content-length")) {
    extent.body = http_number(length->text(), 10).value_or(0);
  }
  return extent;
}

// One of the three parts of the first line, if its end was captured.
std::optional<Bytes> http_start_part(Bytes head, int64_t index) {
  std::string_view rest = head.text();
  const std::optional<std::string_view> whole = take_http_line(rest);
  std::string_view line = whole.value_or(rest);
  for (int64_t part = 0; part < 2; ++part) {
    const size_t space = line.find(' ');
    if (part == index && (whole || space != line.npos)) return Bytes::of(line.substr(0, space));
    if (space == line.npos) return std::nullopt;
    line.remove_prefix(space + 1);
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
    register_stream_protocol(measure_http, 2),
    define("_http_head", "", {kPacket}, kBytes,
           [](const Call& call, const Packet& p) { return unless_empty(messages_of(p, measure_http, call.report)); },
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
type http at _http_head(_packet) when proto == 6 {            # HTTP/1: a segment that starts a request or response
  response = string(slice(this, 0, 5)) == "HTTP/"             # The message is a response
  request = not response                                      # The message is a request
  request.method = if(request, _http_start(this, 0), null)    # Method
  request.uri = if(request, _http_start(this, 1), null)       # Target
  request.version = if(request, _http_start(this, 2), null)   # Version of a request
  host = _http_field(this, "host")                            # Host
  request.full_uri = if(request.uri matches "^https?://", request.uri, concat("http://", host, request.uri))   # Target, with the host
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
  head = _http_lines(this)                                    # The whole head, for http_header()
})"}),
};

}  // namespace
}  // namespace tq
