#include "connections/tcp_stream.h"

namespace tq {
namespace {

// Beyond these, a gap is taken to be a loss of the capture's.
constexpr size_t kMostEarlyBytes = 256 << 10;
constexpr size_t kMostEarlySegments = 1024;

// The whole messages that start a segment, seen without the rest of its stream.
void split_alone(Bytes bytes, const Packet& segment, const MessageSplitter::Receiver& receive) {
  MessageSplitter(*std::pmr::new_delete_resource()).feed(bytes, segment, receive);
}

}  // namespace

bool TcpStream::start_at(uint32_t seq) {
  if (!started_) first_seq_ = seq;
  started_ = true;
  return first_seq_ == seq;
}

void TcpStream::add(uint32_t seq, const Payload& payload, const Packet& segment, std::string& messages,
                    Report& report) {
  start_at(seq);
  const int64_t position = position_of(seq);
  // The capture began amid reordered segments, or missed the SYN of a new connection on the same ports.
  if (position + payload.length <= 0 && payload.length > 1) {
    return split_alone(payload.captured, segment, [&](Bytes message, size_t) { messages += message.text(); });
  }
  position <= next_ ? consume(position, payload, segment, messages, report)
                    : hold(position, payload, segment, messages);
  drain(early_bytes_ > kMostEarlyBytes || early_.size() > kMostEarlySegments, segment, messages, report);
}

void TcpStream::hold(int64_t position, const Payload& payload, const Packet& segment, std::string& messages) {
  Early& early = early_.try_emplace(position, Early{std::pmr::string(early_.get_allocator()), 0}).first->second;
  if (early.length >= payload.length) return;
  early_bytes_ += payload.captured.size - early.captured.size();
  early.captured = payload.captured.text();
  early.length = payload.length;
  // The gap may never be filled, so what can be decoded now is.
  split_alone(payload.captured, segment, [&](Bytes message, size_t after) {
    if (given_.insert(position + static_cast<int64_t>(payload.captured.size - after)).second)
      messages += message.text();
  });
}

void TcpStream::consume(int64_t position, const Payload& payload, const Packet& segment, std::string& messages,
                        Report& report) {
  const int64_t end = position + payload.length;
  if (end <= next_) return;
  if (position > next_ && splitter_.skip(position - next_)) ++report.incomplete_messages;
  next_ = std::max(next_, position);
  const Bytes fresh = payload.captured.from(next_ - position);
  const auto receive = [&](Bytes message, size_t after) {
    if (!given_.contains(next_ + static_cast<int64_t>(fresh.size) - static_cast<int64_t>(after)))
      messages += message.text();
  };
  if (!fresh.empty()) splitter_.feed(fresh, segment, std::cref(receive));
  const int64_t cut_off = end - next_ - static_cast<int64_t>(fresh.size);
  if (cut_off > 0 && splitter_.skip(cut_off)) ++report.incomplete_messages;
  next_ = end;
  given_.erase(given_.begin(), given_.upper_bound(end));
}

void TcpStream::drain(bool over_gaps, const Packet& segment, std::string& messages, Report& report) {
  while (!early_.empty() && (over_gaps || early_.begin()->first <= std::max(next_, acknowledged_))) {
    const auto& [position, early] = *early_.begin();
    consume(position, {Bytes::of(early.captured), early.length}, segment, messages, report);
    early_bytes_ -= early.captured.size();
    early_.erase(early_.begin());
  }
}

}  // namespace tq
