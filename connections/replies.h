// The responses that a packet holds or ends, as a list of ints. `dns.time` and `http.time` are computed from it.
#pragma once

#include <span>

#include "base/arena.h"
#include "types/cells.h"

namespace tq {

struct Reply {
  uint32_t seq = 0;      // of its first byte
  uint32_t is_head = 0;  // the packet shows its fields
  int64_t asked_at = 0;  // the time of its request
};

inline List list_of_replies(std::span<const Reply> replies, Arena& arena) {
  auto* cells = arena.array<Reply>(replies.size());
  std::ranges::copy(replies, cells);
  return {cells, replies.size() * sizeof(Reply) / sizeof(int64_t)};
}

// When the request was sent for the message that starts at `seq`, or if that is negative, for the first that shows.
inline std::optional<int64_t> time_of_request(List list, int64_t seq) {
  for (size_t i = 0; i < list.size * sizeof(int64_t) / sizeof(Reply); ++i) {
    const auto reply = load<Reply>(static_cast<const Reply*>(list.data) + i);
    if (seq < 0 ? reply.is_head != 0 : reply.seq == seq) return reply.asked_at;
  }
  return std::nullopt;
}

}  // namespace tq
