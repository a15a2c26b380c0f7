// IPv4 and IPv6 fragments.
#pragma once

#include <optional>

#include "protocols/decode/layers.h"
#include "types/time_zone.h"

namespace tq {

constexpr int64_t kFragmentTimeout = 60 * kSecond;

struct DatagramKey {
  uint8_t addresses[32];
  uint32_t id;
  uint16_t proto;
  uint16_t version;
  bool operator==(const DatagramKey&) const = default;
};

struct Fragment {
  DatagramKey key{};
  size_t offset = 0;
  size_t length = 0;  // on the wire
  bool is_last = false;
  size_t headers_size = 0;  // of the frame up to the data, less IPv6's fragment header
  size_t link_at = 0;       // in IPv6, the byte that names the fragment header
  uint8_t next_header = 0;
  Bytes data;
};

// Nothing if the packet is no fragment, or its headers were cut or its lengths are impossible.
std::optional<Fragment> read_fragment(const Packet& packet);

// Whether a fragment with this time can be of a datagram that last had one at `last`. Time may step either way, as
// between files that were joined.
inline bool is_in_time(int64_t ts, int64_t last) {
  const Int128 age = Int128{ts} - last;
  return age <= kFragmentTimeout && age >= -kFragmentTimeout;
}

}  // namespace tq
