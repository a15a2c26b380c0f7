// Joins the frames that one end of a WebSocket sends into messages (RFC 6455), and decompresses them (RFC 7692).
#pragma once

#include <zlib.h>

#include <string>

#include "protocols/application/parser.h"

namespace tq {

struct WebSocketFrame {
  // Nothing if no frame starts so. If the header is not all there, only `header_size` is of use, and is too large.
  static std::optional<WebSocketFrame> of(Bytes bytes);

  bool is_control() const { return first & 8; }

  size_t header_size = 2;
  uint64_t length = 0;
  uint8_t first = 0;  // the flags and the opcode
  bool is_masked = false;
  std::array<uint8_t, 4> mask{};
};

class WebSocketReader {
 public:
  explicit WebSocketReader(Heap& heap) : header_(&heap), data_(heap), control_(heap), heap_(heap) {}
  WebSocketReader(const WebSocketReader&) = delete;
  WebSocketReader& operator=(const WebSocketReader&) = delete;
  ~WebSocketReader() { drop_window(); }

  // The next bytes of the stream; or, with none, how many were not captured.
  void add(Bytes bytes, uint64_t missing, ParseContext& context);
  // The next bytes, if any, start a frame. Returns whether a message was under way, and is lost.
  bool interrupt(ParseContext& context);

 private:
  // A message so far.
  struct Joined {
    explicit Joined(Heap& heap) : payload(&heap) {}

    std::pmr::string payload;
    uint64_t length = 0;
    uint64_t plain_length = 0;
    uint32_t frames = 0;  // 0 if there is none
    uint8_t first = 0;
    bool is_whole = true;
  };

  Joined& current() { return frame_.is_control() ? control_ : data_; }
  void start_frame();
  void add_payload(Bytes bytes);
  void keep(Bytes plain);
  void decompress(Bytes bytes);
  void end_frame(ParseContext& context);
  void drop_window();

  std::pmr::string header_;  // the start of one
  WebSocketFrame frame_;
  uint64_t left_ = 0;  // of its payload
  bool is_lost_ = false;
  Joined data_;
  Joined control_;  // which may come between the frames of a message
  z_stream* zlib_ = nullptr;
  Heap& heap_;
};

}  // namespace tq
