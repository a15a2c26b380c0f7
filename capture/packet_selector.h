// Which packets a run takes (-f, -c, --from, --to, --duration), and the count of them in the report.
#pragma once

#include "capture/packet_buffer.h"
#include "capture/packet_filter.h"
#include "capture/packet_source.h"

namespace tq {

class PacketSelector {
 public:
  // `filter` may be null. If `stops_after_range`, a packet well past the range's end ends the input.
  PacketSelector(const Limits& limits, bool stops_after_range, std::unique_ptr<PacketFilter> filter,
                 const Origins& origins, Report& report);

  // Whether apply() must see buffers one at a time and in order. If not, it is thread-safe.
  bool needs_order() const { return needs_order_; }
  // Returns the packets that are taken, moved to the front of the buffer.
  std::span<Packet> apply(PacketBuffer& buffer);
  // The same as a chunk, whose packets may be only listed.
  Chunk apply_to_list(PacketBuffer& buffer);
  // Whether no later packet can be taken.
  bool is_complete() const { return is_complete_; }
  // The time of the first packet taken, once there is one. Safe from any thread.
  int64_t first_time() const { return first_time_; }

 private:
  size_t keep_in_range(std::span<Packet> packets);
  void count_undecoded(std::span<const Packet> packets);

  Limits limits_;
  bool stops_after_range_;
  std::unique_ptr<PacketFilter> filter_;
  const Origins& origins_;
  Report& report_;
  bool needs_order_;
  bool is_complete_;
  std::atomic<int64_t> first_time_ = 0;
};

}  // namespace tq
