#include "protocols/application/websocket/reader.h"

#include "base/error.h"
#include "protocols/application/files/decompressor.h"
#include "protocols/application/made_messages.h"

namespace tq {
namespace {

constexpr uint8_t kWebSocketFin = 0x80;
constexpr uint8_t kWebSocketCompressed = 0x40;

const ApplicationProtocol& web_socket_application() {
  static const ApplicationProtocol& protocol = application_named("websocket");
  return protocol;
}

RunError web_socket_memory_error() {
  return RunError{"a compressed WebSocket needs more memory\nhint: raise --memory"};
}

}  // namespace

std::optional<WebSocketFrame> WebSocketFrame::of(Bytes bytes) {
  WebSocketFrame frame{.first = bytes[0]};
  if ((frame.first & 7) > 2 || (frame.is_control() && !(frame.first & kWebSocketFin))) return std::nullopt;
  if (bytes.size < 2) return frame;
  frame.is_masked = bytes[1] & 0x80;
  frame.length = bytes[1] & 0x7f;
  frame.header_size += (frame.length == 127 ? 8 : frame.length == 126 ? 2 : 0) + (frame.is_masked ? 4 : 0);
  if (bytes.size < frame.header_size) return frame;
  if (frame.length >= 126) frame.length = frame.length == 126 ? load_be16(bytes.data + 2) : load_be64(bytes.data + 2);
  if (frame.is_masked) frame.mask = load<decltype(mask)>(bytes.data + frame.header_size - 4);
  return frame.length >> 48 ? std::nullopt : std::optional(frame);
}

void WebSocketReader::add(Bytes bytes, uint64_t missing, ParseContext& context) {
  if (is_lost_ || !context.wants(web_socket_application())) return;
  const ReadingAs web_socket(web_socket_application(), context);
  bool is_good = missing <= left_;
  if (missing && is_good) {
    current().is_whole = false;
    if (current().first & kWebSocketCompressed) drop_window();
    if ((left_ -= missing) == 0) end_frame(context);
  }
  while (is_good && !bytes.empty()) {
    if (left_) {
      const Bytes part = bytes.first(left_);
      add_payload(part);
      bytes = bytes.from(part.size);
    } else {
      header_ += static_cast<char>(bytes[0]);
      bytes = bytes.from(1);
      const std::optional<WebSocketFrame> frame = WebSocketFrame::of(Bytes::of(header_));
      is_good = frame.has_value();
      if (!frame || frame->header_size > header_.size()) continue;
      frame_ = *frame;
      start_frame();
    }
    if (left_ == 0) end_frame(context);
  }
  if (is_good) return;
  if (!interrupt(context)) context.give_up();
  is_lost_ = true;
}

bool WebSocketReader::interrupt(ParseContext& context) {
  const ReadingAs web_socket(web_socket_application(), context);
  const bool loses = data_.frames || control_.frames;
  if (loses) context.give_up();
  data_ = control_ = Joined(heap_);
  header_.clear();
  left_ = 0;
  drop_window();
  return loses;
}

// The rest of a message whose start was lost has the opcode 0, and is not given.
void WebSocketReader::start_frame() {
  Joined& message = current();
  if (frame_.first & 15) message = Joined(heap_);
  if (message.frames++ == 0) message.first = frame_.first & (frame_.is_control() ? ~kWebSocketCompressed : 0xff);
  message.length += frame_.length;
  left_ = frame_.length;
  header_.clear();
}

void WebSocketReader::add_payload(Bytes bytes) {
  const bool is_compressed = current().first & kWebSocketCompressed;
  uint64_t offset = frame_.length - left_;
  left_ -= bytes.size;
  uint8_t plain[4096];
  for (; !bytes.empty() && (is_compressed || current().is_whole); bytes = bytes.from(sizeof plain)) {
    const size_t size = std::min(bytes.size, sizeof plain);
    for (size_t i = 0; i < size; ++i) plain[i] = bytes[i] ^ frame_.mask[offset++ % 4];
    is_compressed ? decompress({plain, size}) : keep({plain, size});
  }
}

void WebSocketReader::keep(Bytes plain) {
  constexpr size_t kMostKept = 128 << 10;
  Joined& message = current();
  message.plain_length += plain.size;
  if (message.is_whole) message.payload += plain.first(kMostKept - message.payload.size()).text();
  message.is_whole &= message.plain_length <= kMostKept;
}

// A new window serves after a loss, since zlib refuses to copy bytes that it has not had.
void WebSocketReader::decompress(Bytes bytes) {
  constexpr uint64_t kMostPlain = 64 << 20;
  if (!zlib_ && !data_.is_whole) return;
  if (!zlib_) {
    zlib_ = std::pmr::polymorphic_allocator<>(&heap_).new_object<z_stream>();
    allocate_in(heap_, *zlib_);
    if (inflateInit2(zlib_, -MAX_WBITS) != Z_OK) throw web_socket_memory_error();
  }
  zlib_->next_in = const_cast<uint8_t*>(bytes.data);
  zlib_->avail_in = static_cast<uInt>(bytes.size);
  uint8_t plain[4096];
  do {
    zlib_->next_out = plain;
    zlib_->avail_out = sizeof plain;
    const int status = inflate(zlib_, Z_SYNC_FLUSH);
    if (status == Z_MEM_ERROR) throw web_socket_memory_error();
    keep({plain, sizeof plain - zlib_->avail_out});
    // A sender may end a message with a final block, and still copy from it in the next.
    if (status == Z_STREAM_END) inflateResetKeep(zlib_);
    if (status == Z_DATA_ERROR || data_.plain_length > kMostPlain) {
      data_.is_whole = false;
      return drop_window();
    }
  } while (zlib_->avail_in > 0 || zlib_->avail_out == 0);
}

void WebSocketReader::drop_window() {
  if (!zlib_) return;
  inflateEnd(zlib_);
  std::pmr::polymorphic_allocator<>(&heap_).delete_object(std::exchange(zlib_, nullptr));
}

void WebSocketReader::end_frame(ParseContext& context) {
  constexpr uint8_t kLeftOutByTheSender[] = {0, 0, 0xff, 0xff};
  if (!(frame_.first & kWebSocketFin)) return;
  Joined& message = current();
  if (message.first & kWebSocketCompressed) {
    decompress({kLeftOutByTheSender, sizeof kLeftOutByTheSender});
    // The next message starts a block, even if this one's sender left out the byte that those four belong after.
    if (zlib_) inflateResetKeep(zlib_);
  }
  if (message.first & 15) {
    // As websocket.tq reads it.
    std::string record(15, 0);
    record[0] = static_cast<char>(message.first | kWebSocketFin);
    record[1] = static_cast<char>(frame_.is_masked);
    record[2] = static_cast<char>(message.is_whole);
    store(&record[3], message.frames);
    store(&record[7], message.length);
    context.add({.bytes = Bytes::of(record.append(message.payload)), .tag = kWebSocketMessage});
  }
  if (!message.is_whole) context.give_up();
  message = Joined(heap_);
}

}  // namespace tq
