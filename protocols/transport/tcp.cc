// TCP (RFC 9293), with its common options.
#include "protocols/transport/tcp.h"

#include "protocols/declare.h"

namespace tq {

std::optional<Bytes> find_tcp_option(Bytes options, int64_t kind) {
  while (options.has(0, 2) && options[0] != 0) {
    const size_t size = options[0] == 1 ? 1 : options[1];
    if (options[0] != 1 && (size < 2 || size > options.size)) break;
    if (options[0] == kind) return options.first(size).from(2);
    options = options.from(size);
  }
  return std::nullopt;
}

namespace {

// As in Wireshark, and unlike `paylen`, it ends with the frame even if the IP header claims more. A raw ATM record is
// only the start of its frame. A fragment does not tell how long its segment is.
Speculated<int64_t> tcp_length(const Packet& packet) {
  const int64_t is_tcp = -int64_t{(packet.layers.flags & kHasTcp) != 0};
  const int64_t start = packet.layers.transport & is_tcp;
  const int64_t header = (packet.data[start + 12] >> 4) * int64_t{4} & is_tcp;
  const int64_t ip_end = packet.layers.network + ip_length(packet);
  int64_t end = ip_end;
  if (end > packet.len && packet.origin->link_type != kLinkAtmTrace) [[unlikely]] {
    end = std::min<int64_t>(end, std::max(packet.len, packet.caplen));
  }
  const bool present =
      (header >= 20) & (start + 12 < packet.caplen) & (start + header <= ip_end) & !(packet.layers.flags & kIsFragment);
  return only_if(present, std::max<int64_t>(end - start - header, 0));
}

std::optional<List> sack_edges(const Call& call, Bytes blocks, int64_t side) {
  ListBuilder<int64_t> edges(call.arena);
  for (; blocks.has(0, 8); blocks = blocks.from(8)) edges.add(load_be32(blocks.data + (side ? 4 : 0)));
  return edges.finish();
}

const bool kTcpDefined[] = {
    define_flagged_header("_tcp_header", kHasTcp),
    define_packet_field(
        "_tcp_len", kInt, [](const Packet& p) { return tcp_length(p); }, digest_tcp_length(), 32, 4),
    define("_tcp_option", "", {kBytes, kInt}, kBytes,
           [](Bytes options, int64_t kind) { return find_tcp_option(options, kind); }, {.cost = 5}),
    define("_sack_edges", "", {kBytes, kInt}, list_of(kInt),
           [](const Call& call, Bytes blocks, int64_t side) { return sack_edges(call, blocks, side); }),
    register_protocol({"tcp", R"(
type tcp at _tcp_header(_packet) {          # Transmission Control Protocol
  srcport: u16                              # Source port
  dstport: u16                              # Destination port
  port = [srcport, dstport]                 # Either port
  seq: u32 at 4                             # Sequence number, as on the wire
  seq_raw = seq                             # The same
  ack: u32 at 8                             # Acknowledgment number, as on the wire
  ack_raw = ack                             # The same
  _words: bits(4) at bit 96
  hdr_len = _words * 4                      # Header length in bytes
  flags: bits(12) at bit 100                # All the flags
  flags.ae: bits(1) at bit 103 as bool      # Accurate ECN
  flags.cwr: bits(1) at bit 104 as bool     # Congestion window reduced
  flags.ece: bits(1) at bit 105 as bool     # ECN echo
  flags.urg: bits(1) at bit 106 as bool     # Urgent
  flags.ack: bits(1) at bit 107 as bool     # Acknowledgment
  flags.push: bits(1) at bit 108 as bool    # Push
  flags.reset: bits(1) at bit 109 as bool   # Reset
  flags.syn: bits(1) at bit 110 as bool     # Synchronize
  flags.fin: bits(1) at bit 111 as bool     # Finish
  window_size_value: u16 at 14              # Window, not scaled
  checksum: u16 at 16                       # Checksum
  urgent_pointer: u16 at 18                 # Urgent pointer
  len = _tcp_len(_packet)                   # Length of the payload on the wire; null in a fragment
  nxtseq = (seq + len + int(flags.syn) + int(flags.fin)) & 0xffffffff   # Sequence number of the next segment
  options = if(_words > 5, slice(this, 20, hdr_len - 20), null)         # The options' bytes
  options.mss_val = _number_at(_tcp_option(options, 2), 0, 2)           # Maximum segment size
  options.wscale.shift = _tcp_option(options, 3)[0]                     # Window scale, as a shift count
  options.wscale.multiplier = 1 << if(options.wscale.shift > 14, 14, options.wscale.shift)   # Window scale
  options.sack_perm = _tcp_option(options, 4) is not null               # Selective acknowledgment is permitted
  options.sack_le = _sack_edges(_tcp_option(options, 5), 0)             # Left edges of the SACK blocks, as on the wire
  options.sack_re = _sack_edges(_tcp_option(options, 5), 1)             # Right edges of the SACK blocks, as on the wire
  options.sack.count = length(options.sack_le)                          # Number of SACK blocks
  options.timestamp.tsval = _number_at(_tcp_option(options, 8), 0, 4)   # Timestamp value
  options.timestamp.tsecr = _number_at(_tcp_option(options, 8), 4, 4)   # Timestamp echo reply
  payload = if((len ?? _paylen(_packet)) > 0, _transport_payload(_packet), null)   # Captured payload; null if there is none
  _payload = payload
  stream = _stream_number(_packet, 6, _so_far(_packet, "sum", _opens_stream(_packet, 6)) - 1)   # Number of the connection, from 0
  time_delta = _tcp_since_previous(_packet)             # Time since the connection's packet before
  time_relative = _tcp_since_first(_packet)             # Time since its first packet
  seq_rel = _tcp_relative_seq(_packet)                  # Sequence number, counted from the SYN
  ack_rel = _tcp_relative_ack(_packet)                  # Acknowledgment number, counted likewise
  window_size = _tcp_window(_packet)                    # Window, scaled if the handshake was captured
  window_size_scalefactor = _tcp_scale(_packet)         # The scale; -1 if it is unknown, and -2 if there is none
  _findings = _tcp_findings(_packet)
  analysis.flags = bool(_findings & 0x7fff)                      # Any of the following findings holds
  analysis.retransmission = bool(_findings & 0x1)              # Data that was sent before; fast and spurious ones too
  analysis.fast_retransmission = bool(_findings & 0x2)         # Resent just after duplicate acknowledgments
  analysis.spurious_retransmission = bool(_findings & 0x4)     # Resent though it was acknowledged
  analysis.out_of_order = bool(_findings & 0x8)                # Earlier data that came just after later data
  analysis.lost_segment = bool(_findings & 0x10)               # The segment before this one was not captured
  analysis.ack_lost_segment = bool(_findings & 0x20)           # Acknowledges data that was not captured
  analysis.duplicate_ack = bool(_findings & 0x40)              # Repeats the acknowledgment and the window before
  analysis.keep_alive = bool(_findings & 0x80)                 # At most one byte, just before the next expected
  analysis.keep_alive_ack = bool(_findings & 0x100)            # Answers a keep-alive
  analysis.window_update = bool(_findings & 0x200)             # Changes only the window
  analysis.window_full = bool(_findings & 0x400)               # Fills the receiver's window
  analysis.zero_window = bool(_findings & 0x800)               # Says that the sender of this segment has no room
  analysis.zero_window_probe = bool(_findings & 0x1000)        # One byte into a window of zero
  analysis.zero_window_probe_ack = bool(_findings & 0x2000)    # Answers such a probe, and the window is still zero
  analysis.reused_ports = bool(_findings & 0x4000)             # Opens a new connection on the ports of an earlier one
  analysis.resent = bool(_findings & 0x8000)                   # Not Wireshark's: a retransmission with data, or data out of order that was seen before
  analysis.duplicate_ack_num = _tcp_duplicate_number(_packet)  # How many duplicates there have been in a row
  analysis.ack_rtt = _tcp_ack_rtt(_packet)              # Time since the segment that this one acknowledges
  analysis.initial_rtt = _tcp_initial_rtt(_packet)      # Time from the SYN to the handshake's last ACK
  analysis.rto = _tcp_rto(_packet)                      # Of a plain retransmission: time since the data was first sent
  analysis.bytes_in_flight = _tcp_in_flight(_packet)    # Of a segment with data: bytes sent and not acknowledged
})"}),
};

}  // namespace
}  // namespace tq
