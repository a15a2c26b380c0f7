// UDP (RFC 768).
#include "protocols/declare.h"

namespace tq {
namespace {

const bool kUdpDefined[] = {
    define_flagged_header("_udp_header", kHasUdp),
    register_protocol({"udp", R"(
type udp at _udp_header(_packet) {   # User Datagram Protocol
  srcport: u16                       # Source port
  dstport: u16                       # Destination port
  length: u16                        # Length, with the header
  checksum: u16                      # Checksum
  port = [srcport, dstport]          # Either port
  payload = _udp_payload(this)       # Captured payload; null if there is none
  _payload = payload
  stream = _stream_number(_packet, 17, _so_far(_packet, "sum", _opens_stream(_packet, 17)) - 1)   # Number of the flow, from 0
})"}),
    define("_udp_payload", "", {kBytes}, kBytes,
           [](Bytes datagram) {
             const size_t length = datagram.has(4, 2) ? load_be16(datagram.data + 4) : 0;
             return unless_empty((length >= 8 ? datagram.first(length) : datagram).from(8));
           }),
};

}  // namespace
}  // namespace tq
