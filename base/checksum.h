// The checksum of IP, TCP, UDP and ICMP (RFC 1071).
#pragma once

#include "base/bytes.h"

namespace tq {

// `sum` is that of any words before the bytes, such as a pseudo-header's.
inline uint16_t internet_checksum(Bytes bytes, uint64_t sum = 0) {
  for (size_t i = 0; i < bytes.size; ++i) sum += bytes[i] << (i % 2 ? 0 : 8);
  while (sum >> 16) sum = (sum & 0xffff) + (sum >> 16);
  return ~sum;
}

}  // namespace tq
