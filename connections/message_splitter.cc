#include "connections/message_splitter.h"

#include <utility>

namespace tq {

MessageExtent MessageSplitter::measure(Bytes bytes, const Packet& segment) {
  if (mode_ != 0) {
    const MessageExtent extent = protocol_(bytes, mode_, segment);
    if (extent.verdict != MessageExtent::Verdict::Foreign) return extent;
    mode_ = 0;
  }
  if (protocol_) {
    const MessageExtent extent = protocol_(bytes, 0, segment);
    if (extent.verdict != MessageExtent::Verdict::Foreign) return extent;
  }
  for (const MeasureMessage protocol : stream_protocols()) {
    const MessageExtent extent = protocol == protocol_ ? MessageExtent{} : protocol(bytes, 0, segment);
    if (extent.verdict == MessageExtent::Verdict::Whole) protocol_ = protocol;
    if (extent.verdict != MessageExtent::Verdict::Foreign) return extent;
  }
  return {};
}

Bytes MessageSplitter::split(Bytes bytes, const Packet& segment, const Receiver& receive) {
  while (!bytes.empty()) {
    // The response to a HEAD request announces a body that does not come.
    if (std::exchange(at_body_start_, false) && bytes.size >= 8 && protocol_(bytes, 0, segment).size) body_ = 0;
    if (body_ > 0) {
      const size_t passed = std::min<uint64_t>(body_, bytes.size);
      body_ -= passed;
      bytes = bytes.from(passed);
      continue;
    }
    const MessageExtent extent = measure(bytes, segment);
    if (extent.verdict == MessageExtent::Verdict::Foreign) break;
    if (extent.verdict == MessageExtent::Verdict::Incomplete) {
      needed_ = extent.size;
      open_lines_until_ = extent.open_lines_until;
      return bytes;
    }
    if (mode_ == 0) receive(bytes.first(extent.size), bytes.size - extent.size);
    at_body_start_ = mode_ == 0 && extent.body > 0;
    body_ = extent.body;
    mode_ = extent.mode;
    bytes = bytes.from(extent.size);
  }
  return {};
}

void MessageSplitter::feed(Bytes bytes, const Packet& segment, const Receiver& receive) {
  if (partial_.empty()) return void(partial_ = split(bytes, segment, receive).text());
  partial_ += bytes.text();
  if (partial_.size() < needed_) return;
  if (partial_.size() < open_lines_until_) {
    const std::string_view latest = Bytes::of(partial_).from(partial_.size() - bytes.size - 2).text();
    if (latest.find("\n\n") == latest.npos && latest.find("\n\r\n") == latest.npos) return;
  }
  // What was held on a guess must not hide a message that starts with these bytes.
  if (measure(Bytes::of(partial_), segment).verdict == MessageExtent::Verdict::Foreign) {
    partial_.erase(0, partial_.size() - bytes.size);
  }
  partial_.erase(0, partial_.size() - split(Bytes::of(partial_), segment, receive).size);
  if (partial_.empty()) partial_.shrink_to_fit();
}

bool MessageSplitter::skip(uint64_t count) {
  const bool loses_message = holds_message();
  partial_.clear();
  partial_.shrink_to_fit();
  if (count > body_) mode_ = 0;
  body_ -= std::min(body_, count);
  at_body_start_ = false;
  return loses_message;
}

}  // namespace tq
