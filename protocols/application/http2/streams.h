// The streams of an HTTP/2 connection, each as a request and a response with the fields of `http` (RFC 9113, section
// 8).
#pragma once

#include <map>

#include "protocols/application/dns_over_http.h"
#include "protocols/application/files/http_body.h"
#include "protocols/application/websocket/reader.h"

namespace tq {

// Each call is for what `context.side` sent.
class Http2Streams {
 public:
  explicit Http2Streams(Heap& heap) : bodies_(&heap), heap_(heap) {}

  // `lines` are the fields of a whole block. A promise is the request of a stream that the server will push.
  void headers(uint32_t stream, Bytes lines, bool ends, bool is_promise, ParseContext& context);
  // With no bytes, so many were not captured.
  void data(uint32_t stream, Bytes bytes, uint64_t missing, ParseContext& context);
  // `is_whole` if the sender said that the stream ends, and `ends_here` if it did so in this segment.
  void end(uint32_t stream, bool is_whole, bool ends_here, ParseContext& context);
  void reset(uint32_t stream, ParseContext& context);
  // No more of the side's bodies can be followed.
  void end_all(ParseContext& context);

 private:
  struct Body {
    explicit Body(Heap& heap) : file(heap), dns(heap) {}

    std::optional<int64_t> announced;
    std::optional<bool> is_https;  // by a request's `:scheme`
    int64_t length = 0;
    int64_t missed = 0;
    HttpBody file;
    DnsOverHttp dns;
    std::optional<WebSocketReader> web_socket;
  };

  Body* find(Side side, uint32_t stream);

  std::pmr::map<std::pair<Side, uint32_t>, Body> bodies_;  // that are under way
  Heap& heap_;
};

}  // namespace tq
