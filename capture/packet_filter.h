// A capture filter with libpcap's meaning, for packets that come from files.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/report.h"
#include "types/packet.h"

struct bpf_program;

namespace tq {

class PacketFilter {
 public:
  // Throws UsageError unless the expression is valid for one of these origins' link types, or for Ethernet if there
  // are none.
  PacketFilter(std::string expression, const std::vector<Origin>& origins, Report& report);

  // Moves the packets that pass to the front, and returns how many. Thread-safe.
  size_t keep_matching(std::span<Packet> packets);

 private:
  struct Compiled {
    std::shared_ptr<bpf_program> program;  // null if the expression means nothing for the link type
    std::string error;
    bool has_warned = false;
  };

  Compiled& compiled_for(const Origin& origin);
  const bpf_program* program_for(const Origin& origin);

  std::string expression_;
  Report& report_;
  std::mutex mutex_;
  std::map<std::pair<uint32_t, bool>, Compiled> programs_;  // by link type and byte order
};

// How far into a packet the expression can read; nothing if there is no telling.
std::optional<uint32_t> bytes_read_by_filter(const std::string& expression);

// The error for an expression that libpcap refused.
[[noreturn]] void throw_filter_error(const std::string& expression, const std::string& reason);

}  // namespace tq
