// What the capture says of a packet.
#include "protocols/declare.h"
#include "protocols/tunnels/tunnels.h"
#include "types/annex.h"

namespace tq {
namespace {

// The first comment among the options of the packet's pcapng block.
std::optional<Bytes> comment_of(const Packet& packet) {
  const auto read = packet.origin->big_endian ? load_be16 : load<uint16_t>;
  for (Bytes options = pcapng_options_of(packet); options.has(0, 4) && read(options.data);) {
    const size_t size = read(options.data + 2);
    const Bytes value = options.from(4).first(size);
    if (read(options.data) == 1) return value.first(value.text().find('\0'));
    options = options.from(4 + round_up(size, 4));
  }
  return std::nullopt;
}

const bool kFrameDefined[] = {
    // The argument only ties the call to a row. For one that comes when the input has ended, the count is final.
    define("_recorded_drops", "", {kInt}, kInt,
           [](const Call& call, int64_t) { return call.report.kernel_drops + call.report.interface_drops; }),
    define("_is_tunnel", "", {kPacket}, kBool, [](const Packet& p) { return find_inner_frame(p).has_value(); },
           {.cost = 10}),
    define("_comment", "", {kPacket}, kString, [](const Packet& p) { return comment_of(p); }),
    define("_frame", "", {kPacket}, kBytes, [](const Packet& p) { return p.bytes(); }),
    define_packet_field(
        "_frame_number", kInt, [](const Packet& p) { return uint64_t{p.number}; }, 44, 1, Reach::Record),
    define_packet_field(
        "_interface_id", kInt, [](const Packet& p) { return p.origin->interface_id; }, 32, 1, Reach::Record),
    define_packet_field(
        "_link_type", kInt, [](const Packet& p) { return p.origin->link_type; }, 17, 1, Reach::Record),
    define("_interface_name", "", {kPacket}, kString,
           [](const Packet& p) { return unless_empty(Bytes::of(p.origin->interface_name)); }, {.reach = Reach::Record}),
    define("_file", "", {kPacket}, kString, [](const Packet& p) { return unless_empty(Bytes::of(p.origin->file)); },
           {.reach = Reach::Record}),
    register_protocol({"frame", R"(
type frame at _frame(_packet) {               # The captured frame
  number = _frame_number(_packet)             # Position in the input, from 1
  time = _ts(_packet)                         # Time of capture
  time_epoch = _ts(_packet)                   # Time of capture
  time_delta = time - (_so_far(_packet, "_prev", time) ?? time)   # Time since the packet before
  time_relative = time - _so_far(_packet, "first", time)          # Time since the first packet
  len = _len(_packet)                         # Length on the wire
  cap_len = _caplen(_packet)                  # Length captured
  interface_id = _interface_id(_packet)       # Number of the capturing interface
  interface_name = _interface_name(_packet)   # Name of the capturing interface
  link_type = _link_type(_packet)             # LINKTYPE number of the outermost header
  file = _file(_packet)                       # Name of the input
  comment = _comment(_packet)                 # Comment in a pcapng file
  is_tunnel = _is_tunnel(_packet)             # It carries a packet that `decap` would open
  data = this                                 # The captured bytes
})"}),
};

}  // namespace
}  // namespace tq
