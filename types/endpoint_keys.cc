#include "types/endpoint_keys.h"

#include <xxhash.h>

#include <array>

namespace tq {
namespace {

constexpr size_t kAddressSize = 16;
constexpr size_t kPortSize = 2;

// An address and a port, as on the wire.
using EndBytes = std::array<uint8_t, kAddressSize + kPortSize>;

EndBytes bytes_of_end(Addr address, uint16_t port) {
  EndBytes bytes{};
  store(bytes.data(), __builtin_bswap64(address.hi));
  store(&bytes[8], __builtin_bswap64(address.lo));
  store(&bytes[kAddressSize], __builtin_bswap16(port));
  return bytes;
}

}  // namespace

void append_endpoint_keys(const Endpoints& ends, std::vector<uint64_t>& keys) {
  std::array<EndBytes, 2> both{};
  bool is_whole = true;
  for (const size_t side : {0, 1}) {
    both[side] = bytes_of_end(ends.addresses[side].value_or(Addr{}), ends.ports[side].value_or(0));
    if (ends.addresses[side]) keys.push_back(XXH64(both[side].data(), kAddressSize, 0));
    if (ends.ports[side]) keys.push_back(XXH64(&both[side][kAddressSize], kPortSize, 0));
    is_whole &= ends.addresses[side] && ends.ports[side];
  }
  if (both[1] < both[0]) std::swap(both[0], both[1]);
  if (is_whole) keys.push_back(XXH64(both.data(), sizeof both, 0));
}

uint64_t cut_tunnel_key() { return XXH64("", 0, 0); }

}  // namespace tq
