// Where a declared type finds its message: in a segment, a datagram, or a record that `messages` has made.
#include "protocols/application/messages.h"
#include "protocols/declare.h"

namespace tq {
namespace {

// A segment that is not one whole message hides some from its fields, so it is counted. `size` is negative if unknown.
std::optional<Bytes> framed_message(const Call& call, Bytes bytes, const Packet& packet, int64_t size) {
  if (!(packet.layers.flags & kHasTcp) || annex_trailer_of(packet).tag) return bytes;
  if (size != payload_of(packet).length) call.report.count_incomplete(packet.number);
  return size > 0 ? bytes.first(size) : bytes;
}

const bool kFramedDefined[] = {
    define("_message_bytes", "", {kPacket}, kBytes,
           [](const Packet& packet) {
             if (is_rewritten_message(annex_trailer_of(packet).tag)) return std::optional<Bytes>();
             const Bytes annexed = annexed_messages(packet);
             return unless_empty(annexed.empty() ? payload_of(packet).captured : annexed);
           },
           {.cost = 4}),
    define("_framed", "", {kBytes, kPacket, kInt, kBool}, kBytes,
           [](const Call& call, Bytes bytes, const Packet& packet, int64_t size, bool is_of_type) {
             return is_of_type ? framed_message(call, bytes, packet, size) : std::nullopt;
           }),
    define("_is_message_of", "", {kPacket, kInt}, kBool,
           [](const Packet& packet, int64_t tag) { return annex_trailer_of(packet).tag == tag; },
           {.reach = Reach::Record}),
    define("_made_message", "", {kPacket, kInt}, kBytes,
           [](const Packet& packet, int64_t tag) {
             return unless_empty(made_message(packet, static_cast<MadeMessage>(tag)));
           }),
    define("_is_decrypted", "", {kPacket}, kBool,
           [](const Packet& packet) { return annex_trailer_of(packet).is_decrypted != 0; }, {.reach = Reach::Record}),
    define("_tcp_or_udp_header", "", {kPacket}, kBytes,
           [](const Packet& packet) {
             return unless_empty(packet.layers.flags & (kHasTcp | kHasUdp) ? transport_bytes(packet) : Bytes());
           }),
    register_protocol({"_transport", R"(
type _transport at _tcp_or_udp_header(_packet) {
  _payload = _message_bytes(_packet)
})"}),
};

}  // namespace
}  // namespace tq
