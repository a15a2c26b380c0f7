// NTP (RFC 5905).
#include "protocols/declare.h"
#include "types/time_zone.h"

namespace tq {
namespace {

// Zero means no time. Seconds without their top bit belong to the era that starts in 2036 (RFC 4330).
std::optional<int64_t> ntp_time(Bytes message, uint64_t offset) {
  constexpr int64_t kSecondsFrom1900To1970 = 2'208'988'800;
  if (!message.has(offset, 8) || load_be64(message.data + offset) == 0) return std::nullopt;
  int64_t seconds = load_be32(message.data + offset);
  if (seconds < (1LL << 31)) seconds += 1LL << 32;
  return (seconds - kSecondsFrom1900To1970) * kSecond + (load_be32(message.data + offset + 4) * kSecond >> 32);
}

const bool kNtpDefined[] = {
    define("_ntp_time", "", {kBytes, kInt}, kTime, [](Bytes message, uint64_t at) { return ntp_time(message, at); }),
    register_protocol({"ntp", R"(
type ntp extends udp when udp.port == 123 {                   # Network Time Protocol
  flags.li: bits(2)                                           # Leap indicator
  flags.vn: bits(3)                                           # Version
  flags.mode: bits(3)                                         # Mode: 3 client, 4 server, 6 control, 7 private
  _timing = if(flags.mode < 6, this, null)
  stratum = _timing[1]                                        # Stratum
  ppoll = seq_diff(_timing[2], 0, 8)                          # Poll interval, as a power of 2 seconds
  precision = seq_diff(_timing[3], 0, 8)                      # Precision, as a power of 2 seconds
  rootdelay = duration(_number_at(_timing, 4, 4) / 65536)     # Delay to the reference clock and back
  rootdispersion = duration(_number_at(_timing, 8, 4) / 65536)   # Dispersion to the reference clock
  refid = if(length(_timing) >= 16, slice(this, 12, 4), null)    # Reference identifier
  reftime = _ntp_time(_timing, 16)                            # When the clock was last set
  org = _ntp_time(_timing, 24)                                # When the request left the client
  rec = _ntp_time(_timing, 32)                                # When the request reached the server
  xmt = _ntp_time(_timing, 40)                                # When this message was sent
})"}),
};

}  // namespace
}  // namespace tq
