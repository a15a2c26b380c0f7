#include "protocols/application/messages.h"

#include "protocols/application/parser.h"
#include "protocols/declare.h"

namespace tq {
namespace {

using Verdict = MessageExtent::Verdict;

class MeasuredParser final : public MessageParser {
 public:
  explicit MeasuredParser(MeasureMessage measure) : measure_(measure) {}

  ParseStep data(Bytes bytes, ParseContext& context) override {
    uint8_t& mode = modes_[context.side];
    MessageExtent extent = measure_(bytes, mode, *context.packet);
    if (extent.verdict == Verdict::Foreign && mode != 0) extent = measure_(bytes, mode = 0, *context.packet);
    if (extent.verdict == Verdict::Incomplete) return ParseStep::wait_for(extent.size);
    if (extent.verdict == Verdict::Foreign || extent.size == 0) return ParseStep::foreign();
    if (std::exchange(mode, extent.mode) == 0) context.add({.bytes = bytes.first(extent.size)});
    return {.used = std::min(extent.size, bytes.size), .skip = extent.body};
  }
  void interrupt(Break why, Bytes held, std::optional<Skipped> body, ParseContext& context) override {
    modes_[context.side] = 0;
    MessageParser::interrupt(why, held, body, context);
  }

 private:
  MeasureMessage measure_;
  uint8_t modes_[2] = {};
};

// The compiler makes it false for packets that cannot be so, which keeps the plans of earlier releases as they were.
const bool kCarriesDefined = define("_carries_messages", "", {kPacket}, kBool,
                                    [](const Packet& p) { return p.reassembled != 0; }, {.reach = Reach::Record});

}  // namespace

bool register_stream_protocol(MeasureMessage measure, int rank) {
  const auto probe = [measure](const PayloadSample& sample) {
    const MessageExtent extent = measure(sample.bytes, 0, *sample.packet);
    // Only the first few bytes are held on a guess.
    const bool is_unsure = extent.verdict == Verdict::Incomplete && sample.bytes.size < 16;
    return is_unsure ? Fit::Unsure : certain_if(extent.verdict != Verdict::Foreign);
  };
  return register_application(
      {.transports = kOverTcp,
       .probe = probe,
       .make_parser = [measure](Heap& heap) { return make_parser<MeasuredParser>(heap, measure); },
       .rank = rank});
}

// Version 1 is a line of text, and version 2 is binary (HAProxy's proxy-protocol.txt).
size_t proxy_header_size(Bytes bytes) {
  using namespace std::string_view_literals;
  constexpr size_t kLongestLine = 107;
  const std::string_view text = bytes.text();
  const auto may_start = [text](std::string_view start) { return start.starts_with(text.substr(0, start.size())); };
  if (text.empty() || (text[0] != 'P' && text[0] != '\r')) return 0;
  if (may_start("\r\n\r\n\0\r\nQUIT\n"sv)) return bytes.has(0, 16) ? 16 + load_be16(bytes.data + 14) : 16;
  if (!may_start("PROXY TCP") && !may_start("PROXY UNKNOWN")) return 0;
  const size_t end = text.substr(0, kLongestLine).find('\n');
  return end != text.npos ? end + 1 : text.size() < kLongestLine ? text.size() + 1 : 0;
}

Bytes messages_of(const Packet& packet, MeasureMessage measure, Report& report) {
  Bytes bytes = stream_bytes(packet);
  if (packet.reassembled) return !bytes.empty() && measure(bytes, 0, packet).size ? bytes : Bytes{};
  if (const size_t size = proxy_header_size(bytes); size <= bytes.size) bytes = bytes.from(size);
  for (Bytes rest = bytes; !rest.empty();) {
    const MessageExtent extent = measure(rest, 0, packet);
    // A few bytes could be the start of anything.
    if (extent.verdict == Verdict::Foreign || (extent.verdict == Verdict::Incomplete && rest.size < 5)) {
      return rest.size == bytes.size ? Bytes{} : bytes;
    }
    // `reassemble` would not mend what the snap length cut off.
    if (extent.verdict == Verdict::Incomplete && packet.caplen >= packet.len) report.count_incomplete(packet.number);
    rest = rest.from(extent.size).from(extent.body);
  }
  return bytes;
}

}  // namespace tq
