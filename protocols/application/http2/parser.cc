// Cuts an HTTP/2 connection into frames (RFC 9113), and hands their content to its streams.
#include "protocols/application/http.h"
#include "protocols/application/http2/header_decoder.h"
#include "protocols/application/http2/streams.h"
#include "protocols/application/made_messages.h"

namespace tq {
namespace {

constexpr std::string_view kHttp2Preface = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";

struct Http2Frame {
  enum Type : uint8_t { kData, kHeaders, kPriority, kReset, kSettings, kPromise, kPing, kGoAway, kWindow, kMore };
  enum Flag : uint8_t { kEndsStream = 1, kEndsHeaders = 4, kIsPadded = 8, kHasPriority = 0x20 };
  static constexpr size_t kHeader = 9;
  static constexpr size_t kUsualLargest = 1 << 14;

  Http2Frame() = default;
  explicit Http2Frame(Bytes header)
      : length(load_be32(header.data) >> 8),
        stream(load_be32(header.data + 5) & INT32_MAX),
        type(header[3]),
        flags(header[4]) {}

  bool is_padded() const { return (flags & kIsPadded) && (type == kData || type == kHeaders || type == kPromise); }
  // The bytes of the payload that come before its data or its header block.
  size_t prefix() const {
    return static_cast<size_t>(is_padded()) + (type == kPromise                             ? 4
                                               : type == kHeaders && (flags & kHasPriority) ? 5
                                                                                            : 0);
  }

  bool is_valid() const {
    switch (type) {
      case kData:
      case kHeaders:
      case kPromise:
      case kMore: return stream && length >= prefix();
      case kPriority: return stream && length == 5;
      case kReset: return stream && length == 4;
      case kSettings: return !stream && length % 6 == 0;
      case kPing: return !stream && length == 8;
      case kGoAway: return !stream && length >= 8;
      case kWindow: return length == 4;
      default: return length <= kUsualLargest;
    }
  }
  // Whether it is also of the sort that senders make, and other bytes seldom look like.
  bool is_usual() const {
    constexpr uint8_t kFlags[] = {0x09, 0x2d, 0, 0, 1, 0x0c, 1, 0, 0, 4};
    return type <= kMore && is_valid() && !(flags & ~kFlags[type]) && length <= kUsualLargest && stream < 1 << 24;
  }

  uint32_t length = 0;
  uint32_t stream = 0;
  uint8_t type = 0;
  uint8_t flags = 0;
};

class Http2Parser final : public MessageParser {
 public:
  explicit Http2Parser(Heap& heap) : from_{Direction(heap), Direction(heap)}, streams_(heap) {}

  ParseStep data(Bytes bytes, ParseContext& context) override {
    Direction& own = from_[context.side];
    if (kHttp2Preface.starts_with(bytes.text().substr(0, kHttp2Preface.size()))) {
      if (bytes.size < kHttp2Preface.size()) return ParseStep::wait_for(bytes.size + 1);
      own.has_spoken = true;
      return {.used = kHttp2Preface.size()};
    }
    if (bytes.size < Http2Frame::kHeader) return ParseStep::wait_for(Http2Frame::kHeader);
    const Http2Frame frame(bytes);
    if (!frame.is_valid() ||
        (own.block.stream && (frame.type != Http2Frame::kMore || frame.stream != own.block.stream)))
      return ParseStep::foreign();
    const size_t size = Http2Frame::kHeader + (frame.type == Http2Frame::kData ? frame.prefix() : frame.length);
    if (bytes.size < size) return ParseStep::wait_for(size);
    const size_t padding = frame.is_padded() ? bytes[Http2Frame::kHeader] : 0;
    if (frame.is_padded() && frame.prefix() + padding > frame.length) return ParseStep::foreign();
    if (!std::exchange(own.has_spoken, true) && frame.type != Http2Frame::kSettings) own.decoder.forget();

    bytes = bytes.first(size);
    if (frame.type == Http2Frame::kData) {
      own.data = frame;
      own.data_left = frame.length - frame.prefix() - padding;
      if (context.wants(*context.protocol)) own.gathered = bytes.text();
      if (frame.length == frame.prefix()) skipped({}, context);
      return {.used = size, .skip = frame.length - frame.prefix()};
    }
    if (frame.type == Http2Frame::kHeaders || frame.type == Http2Frame::kPromise || frame.type == Http2Frame::kMore) {
      add_headers(frame, bytes.first(size - padding), context);
    } else {
      context.add({.bytes = bytes, .tag = kHttp2Frame});
      if (frame.type == Http2Frame::kReset) streams_.reset(frame.stream, context);
    }
    return {.used = size};
  }

  void body(Bytes bytes, uint64_t missing, ParseContext& context) override {
    constexpr size_t kMostGathered = 128 << 10;
    Direction& own = from_[context.side];
    bytes = bytes.first(own.data_left);
    missing = std::min<uint64_t>(missing, own.data_left);
    if (bytes.size + missing == 0) return;
    own.data_left -= bytes.size + missing;
    own.lacks_data |= missing > 0;
    if (!own.gathered.empty() && !own.lacks_data)
      own.gathered += bytes.first(kMostGathered - own.gathered.size()).text();
    streams_.data(own.data.stream, bytes, missing, context);
  }

  void skipped(Skipped body, ParseContext& context) override {
    Direction& own = from_[context.side];
    if (!own.gathered.empty()) context.add({.bytes = Bytes::of(own.gathered), .tag = kHttp2Frame});
    if (own.lacks_data) context.give_up();
    own.drop_data();
    if (own.data.flags & Http2Frame::kEndsStream) streams_.end(own.data.stream, true, body.ends_here, context);
  }

  void interrupt(Break why, Bytes held, std::optional<Skipped> body, ParseContext& context) override {
    Direction& own = from_[context.side];
    if (body || why == Break::Junk || own.block.stream || loses_message(why, held)) count_loss(context);
    own.drop_data();
    own.block = {};
    own.decoder.clear();
    own.decoder.forget();
    streams_.end_all(context);
  }

 private:
  struct Direction {
    explicit Direction(Heap& heap) : decoder(heap), gathered(&heap) {}

    void drop_data() {
      gathered.clear();
      gathered.shrink_to_fit();
      lacks_data = false;
    }

    HeaderDecoder decoder;
    Http2Frame block;  // that started the header block which goes on; else its stream is 0
    uint32_t promised = 0;
    Http2Frame data;  // that is being passed over
    size_t data_left = 0;
    std::pmr::string gathered;  // that frame, if frames are wanted
    bool lacks_data = false;
    bool has_spoken = false;
  };

  // It counts once, whether frames or requests are wanted.
  static void count_loss(ParseContext& context) {
    const ReadingAs wanted(context.wants(*context.protocol) ? *context.protocol : application_named("http"), context);
    context.give_up();
  }

  // The frame's record has the fields that it completes, in place of its part of the block.
  void add_headers(const Http2Frame& frame, Bytes bytes, ParseContext& context) {
    Direction& own = from_[context.side];
    const size_t start = Http2Frame::kHeader + frame.prefix();
    if (frame.type != Http2Frame::kMore) own.block = frame;
    if (frame.type == Http2Frame::kPromise) own.promised = load_be32(bytes.data + start - 4) & INT32_MAX;
    const bool is_last = own.block.stream && (frame.flags & Http2Frame::kEndsHeaders);
    const size_t earlier = own.decoder.lines().size;
    if (own.block.stream) own.decoder.add(bytes.from(start), is_last);
    if (context.wants(*context.protocol)) {
      std::string record(bytes.first(start).text());
      record += own.decoder.lines().from(earlier).text();
      context.add({.bytes = Bytes::of(record), .tag = kHttp2Frame});
    }
    if (!is_last) return;
    const Http2Frame first = std::exchange(own.block, {});
    const bool is_promise = first.type == Http2Frame::kPromise;
    if (own.decoder.lacks_fields()) count_loss(context);
    if (const uint32_t stream = is_promise ? own.promised : first.stream)
      streams_.headers(stream, own.decoder.lines(), first.flags & Http2Frame::kEndsStream, is_promise, context);
    own.decoder.clear();
  }

  Direction from_[2];
  Http2Streams streams_;
};

// How many usual frames the bytes start with, up to a few; 0 if anything else follows them.
size_t count_usual_frames(Bytes bytes) {
  constexpr size_t kEnough = 4;
  size_t count = 0;
  for (; count < kEnough && bytes.has(0, Http2Frame::kHeader); ++count) {
    const Http2Frame frame(bytes);
    if (!frame.is_usual()) return 0;
    bytes = bytes.from(Http2Frame::kHeader + frame.length);
  }
  return count;
}

// Without the preface, it takes a server's first SETTINGS, or a request or a response amid a connection.
Fit probe_http2(const PayloadSample& sample) {
  constexpr size_t kEnoughOfPreface = 20;
  const Bytes bytes = sample.bytes;
  if (kHttp2Preface.starts_with(sample.text().substr(0, kEnoughOfPreface)))
    return bytes.size >= kEnoughOfPreface ? Fit::Certain : Fit::Unsure;
  const size_t count = bytes[0] == 0 ? count_usual_frames(bytes) : 0;
  if (count == 0) return Fit::NotMine;
  const Http2Frame frame(bytes);
  // An empty SETTINGS is nearly all zeros, so it must be alone or have frames after it.
  if (frame.type == Http2Frame::kSettings && frame.length == 0 && frame.flags == 0)
    return certain_if(count > 1 || (bytes.size == Http2Frame::kHeader && !sample.is_cut()));
  const Bytes payload = bytes.from(Http2Frame::kHeader).first(frame.length);
  if (payload.size < frame.length || frame.length == frame.prefix()) return Fit::NotMine;
  if (frame.type == Http2Frame::kSettings)
    return certain_if(frame.flags == 0 && payload[0] == 0 && payload[1] >= 1 && payload[1] <= 9);
  // The static table's entries up to 14 are the fields that come first.
  const uint8_t first = payload[frame.prefix()];
  return certain_if(frame.type == Http2Frame::kHeaders && (frame.flags & Http2Frame::kEndsHeaders) &&
                    frame.stream % 2 && first >= 0x82 && first <= 0x8e);
}

SearchResult search_http2(const PayloadSample& sample) {
  const Bytes bytes = sample.bytes;
  if (probe_http2(sample) == Fit::Certain) return {0, true};
  for (size_t at = 0; bytes.has(at, Http2Frame::kHeader); ++at) {
    const size_t count = bytes[at] == 0 ? count_usual_frames(bytes.from(at)) : 0;
    if (count == 0) continue;
    const Http2Frame frame(bytes.from(at));
    // Small numbers among zeros look like empty frames, and a body can be made of those.
    if (frame.length == 0 && (at > 0 || frame.flags == 0)) continue;
    const bool fills = at == 0 && Http2Frame::kHeader + frame.length == bytes.size;
    const bool is_full = frame.length + Http2Frame::kHeader >= Http2Frame::kUsualLargest && frame.stream < 1 << 16;
    if (count > 1 || fills || (is_full && frame.type == Http2Frame::kData)) return {at, true};
  }
  return {bytes.size};
}

const bool kHttp2Registered = register_application({
    .name = "http2",
    .transports = kOverTcp,
    .probe = probe_http2,
    .speaker =
        [](const PayloadSample& sample) {
          return sample.text().starts_with(kHttp2Preface) ? Speaker::Client : Speaker::Unknown;
        },
    .make_parser = [](Heap& heap) { return make_parser<Http2Parser>(heap, heap); },
    .search = search_http2,
    .rank = 2,
    .names_server = true,
    .carries_others = true,
    .upgrade = "h2c",
});

}  // namespace
}  // namespace tq
