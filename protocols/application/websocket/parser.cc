// Reads a connection that HTTP/1 has upgraded to WebSocket.
#include "protocols/application/websocket/reader.h"

namespace tq {
namespace {

class WebSocketParser final : public MessageParser {
 public:
  explicit WebSocketParser(Heap& heap) : from_{WebSocketReader(heap), WebSocketReader(heap)} {}

  // The payload is passed over, so that a gap within it costs no other frame.
  ParseStep data(Bytes bytes, ParseContext& context) override {
    const std::optional<WebSocketFrame> frame = WebSocketFrame::of(bytes);
    if (!frame) return ParseStep::foreign();
    if (bytes.size < frame->header_size) return ParseStep::wait_for(frame->header_size);
    body(bytes.first(frame->header_size), 0, context);
    return {.used = frame->header_size, .skip = frame->length};
  }
  void body(Bytes bytes, uint64_t missing, ParseContext& context) override {
    from_[context.side].add(bytes, missing, context);
  }
  void interrupt(Break why, Bytes /*held*/, std::optional<Skipped> /*body*/, ParseContext& context) override {
    if (!from_[context.side].interrupt(context) && why < Break::Closed) context.give_up();
  }

 private:
  WebSocketReader from_[2];
};

// Frames have no mark, so it takes a segment that starts a message and is filled by whole frames.
SearchResult search_web_socket(const PayloadSample& sample) {
  for (Bytes rest = sample.bytes; !rest.empty();) {
    const std::optional<WebSocketFrame> frame = WebSocketFrame::of(rest);
    if (!frame || (frame->first & 0x30) || !(frame->first & 15) || !rest.has(frame->header_size, frame->length))
      return {sample.bytes.size};
    rest = rest.from(frame->header_size + frame->length);
  }
  return {0, !sample.bytes.empty()};
}

const bool kWebSocketRegistered = register_application({
    .name = "websocket",
    .transports = kOverTcp,
    .probe = [](const PayloadSample&) { return Fit::NotMine; },
    .make_parser = [](Heap& heap) { return make_parser<WebSocketParser>(heap, heap); },
    .search = search_web_socket,
    .upgrade = "websocket",
});

}  // namespace
}  // namespace tq
