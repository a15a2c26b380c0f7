#include "protocols/application/messages.h"

#include <vector>

namespace tq {
namespace {

struct StreamProtocols {
  std::vector<int> ranks;
  std::vector<MeasureMessage> measures;
};

StreamProtocols& registered_stream_protocols() {
  static StreamProtocols protocols;
  return protocols;
}

}  // namespace

bool register_stream_protocol(MeasureMessage measure, int rank) {
  auto& [ranks, measures] = registered_stream_protocols();
  const auto place = std::ranges::upper_bound(ranks, rank);
  measures.insert(measures.begin() + (place - ranks.begin()), measure);
  ranks.insert(place, rank);
  return true;
}

std::span<const MeasureMessage> stream_protocols() { return registered_stream_protocols().measures; }

Bytes messages_of(const Packet& packet, MeasureMessage measure, Report& report) {
  const Bytes bytes = stream_bytes(packet);
  if (packet.reassembled) return !bytes.empty() && measure(bytes, 0, packet).size ? bytes : Bytes{};
  for (Bytes rest = bytes; !rest.empty();) {
    const MessageExtent extent = measure(rest, 0, packet);
    // A few bytes could be the start of anything.
    if (extent.verdict == MessageExtent::Verdict::Foreign ||
        (extent.verdict == MessageExtent::Verdict::Incomplete && rest.size < 5)) {
      return rest.size == bytes.size ? Bytes{} : bytes;
    }
    // `reassemble` would not mend what the snap length cut off.
    if (extent.verdict == MessageExtent::Verdict::Incomplete && packet.caplen >= packet.len)
      report.count_incomplete(packet.number);
    rest = rest.from(extent.size).from(extent.body);
  }
  return bytes;
}

}  // namespace tq
