// IEEE 802.11, bare or behind a radiotap, PPI, Prism or AVS header.
#include "protocols/declare.h"
#include "protocols/decode/framing.h"

namespace tq {
namespace {

constexpr size_t kSubframeHeaderSize = 14;

// Where the body of a data frame starts, or 0 if it has none that can be read.
size_t wlan_body_offset(Bytes header, bool padded) {
  if (!header.has(0, 24) || (header[0] & 0x4f) != 0x08) return 0;
  const uint8_t flags = header[1];
  const bool is_protected = flags & 0x40;
  const bool is_later_fragment = header[22] & 15;
  if (is_protected || is_later_fragment) return 0;
  size_t size = (flags & 3) == 3 ? 30 : 24;
  bool is_aggregate = false;
  if (header[0] & 0x80) {  // QoS control, and HT control if the order bit is set
    is_aggregate = header.has(size, 1) && (header[size] & 0x80);
    size += flags & 0x80 ? 6 : 2;
  }
  return (padded ? round_up(size, 4) : size) + (is_aggregate ? kSubframeHeaderSize : 0);
}

// Some drivers pad the header to 4 bytes, and not all say so. The SNAP header shows where the body is.
Next wlan_framing(Bytes header) {
  const size_t padded = wlan_body_offset(header, true);
  if (padded == 0) return {};
  const size_t plain = wlan_body_offset(header, false);
  const auto is_snap = [&](size_t at) { return header.from(at).text().starts_with("\xaa\xaa\x03"); };
  for (const size_t at : {plain, padded}) {
    if (is_snap(at)) return {llc_framing, at};
  }
  for (const size_t at : {plain, padded}) {
    // The mesh control field of 802.11s, whose flags count its extra addresses.
    const size_t mesh = header.has(at, 1) && header[at] <= 2 ? 6 + 6 * size_t{header[at]} : 0;
    if (is_snap(at + mesh)) return {llc_framing, at + mesh};
  }
  return {llc_framing, plain};
}

// The first subframe of a frame that is an A-MSDU, if its body can be read.
std::optional<Bytes> first_subframe(Bytes header) {
  const Next next = wlan_framing(header);
  if (!next.framing) return std::nullopt;
  // Padding comes before the subframe. A mesh control field comes inside it, and is a multiple of 6 bytes.
  const size_t plain = wlan_body_offset(header, false);
  return header.from(plain + (next.offset - plain) % 6 - kSubframeHeaderSize);
}

Next radiotap_framing(Bytes header) {
  return header.has(0, 8) ? Next{wlan_framing, std::max<size_t>(8, load<uint16_t>(header.data + 2))} : Next{};
}

Next ppi_framing(Bytes header) {
  if (!header.has(0, 8)) return {};
  return {find_framing(Numbering::LinkType, load<uint16_t>(header.data + 4)), load<uint16_t>(header.data + 2)};
}

// Prism and AVS headers have their length in the second word, in either byte order.
Next prism_framing(Bytes header) {
  if (!header.has(0, 8)) return {};
  return {wlan_framing, std::min(load<uint32_t>(header.data + 4), load_be32(header.data + 4))};
}

// One of radiotap's first seven fields, which come in order after the bitmaps, each aligned.
std::optional<Bytes> radiotap_field(Bytes header, uint64_t wanted) {
  static constexpr size_t kSizes[] = {8, 1, 1, 4, 2, 1, 1};
  static constexpr size_t kAlignments[] = {8, 1, 1, 2, 2, 1, 1};
  if (!header.has(0, 8) || wanted >= std::size(kSizes) || !(header[4] >> wanted & 1)) return std::nullopt;
  header = header.first(load<uint16_t>(header.data + 2));
  size_t at = 8;
  while (at <= header.size && (header[at - 1] & 0x80)) at += 4;
  for (size_t field = 0; field < wanted; ++field) {
    if (header.data[4] >> field & 1) at = round_up(at, kAlignments[field]) + kSizes[field];
  }
  at = round_up(at, kAlignments[wanted]);
  return header.has(at, kSizes[wanted]) ? std::optional(header.from(at).first(kSizes[wanted])) : std::nullopt;
}

const bool kWlanDefined[] = {
    register_framing(Numbering::LinkType, {105}, wlan_framing),
    register_framing(Numbering::LinkType, {127}, radiotap_framing),
    register_framing(Numbering::LinkType, {192}, ppi_framing),
    register_framing(Numbering::LinkType, {119, 163}, prism_framing),
    define_header("_wlan_header", wlan_framing),
    define_header("_radiotap_header", radiotap_framing),
    define("_radiotap_field", "", {kBytes, kInt}, kBytes,
           [](Bytes header, uint64_t field) { return radiotap_field(header, field); }),
    define("_wlan_subframe", "", {kBytes}, kBytes, [](Bytes header) { return first_subframe(header); }),
    register_protocol({"radiotap", R"(
type radiotap at _radiotap_header(_packet) {            # Radio information before an 802.11 frame
  length: u16 le at 2                                   # Header length
  datarate = _radiotap_field(this, 2)[0] / 2            # Legacy data rate in Mb/s
  _channel = _radiotap_field(this, 3)
  channel.freq = _channel[0] + (_channel[1] << 8)       # Channel frequency in MHz
  dbm_antsignal = seq_diff(_radiotap_field(this, 5)[0], 0, 8)   # Signal in dBm
  dbm_antnoise = seq_diff(_radiotap_field(this, 6)[0], 0, 8)    # Noise in dBm
  _payload = slice(this, _number_at(this, 2, 1) + (this[3] << 8))
})"}),
    register_protocol({"wlan", R"(
type wlan at _wlan_header(_packet) when this[0] & 3 == 0 {   # IEEE 802.11
  fc.subtype: bits(4)                                   # Subtype
  fc.type: bits(2)                                      # 0 management, 1 control, 2 data
  _type = (this[0] >> 2) & 3
  fc.type_subtype = (_type << 4) + (this[0] >> 4)       # Both: 8 is a beacon
  fc.protected: bits(1) at bit 9 as bool                # The body is encrypted
  fc.retry: bits(1) at bit 12 as bool                   # A retransmission
  _ds: bits(2) at bit 14
  fc.ds = _ds                                           # 1 to the distribution system, 2 from it, 3 both
  fc.fromds: bits(1) at bit 14 as bool                  # From the distribution system
  fc.tods: bits(1) at bit 15 as bool                    # To the distribution system
  ra: mac at 4                                          # Receiver
  _second: mac
  _third: mac
  _sequence: u16 le
  _fourth: mac
  _is_short = _type & 1 == 1
  _is_aggregate = (this[0] & 0xcc == 0x88 and this[if(_ds == 3, 30, 24)] & 0x80 != 0) ?? false
  _subframe = _wlan_subframe(this)
  _far_da = if(_is_aggregate, mac(slice(_subframe, 0, 6)), _third)
  _far_sa = if(_is_aggregate, mac(slice(_subframe, 6, 6)), if(_ds == 2, _third, _fourth))
  ta = if(_type == 3 or (_type == 1 and this[0] >> 4 in [7, 12, 13, 14]), null, _second)   # Transmitter
  da = if(_is_short, null, if(_ds & 1 == 0, ra, _far_da))              # Destination
  sa = if(_is_short, if(this[0] == 0x1c, ra, null), if(_ds < 2, _second, _far_sa))   # Source
  _short_bssid = if(this[0] in [0xa4, 0x0c], ra, if(this[0] == 0xe4, _second, null))
  bssid = if(_is_short, _short_bssid, if(_ds == 3, if(_is_aggregate, _third, null), if(_ds == 0, _third, if(_ds == 1, ra, _second))))   # Access point
  addr = [ra, ta, da, sa]                               # Any of the addresses
  seq = if(_is_short, null, _sequence >> 4)             # Sequence number
  frag = if(_is_short, null, _sequence & 15)            # Fragment number
  _ht_control = if(this[1] & 0x80 == 0, 0, 4)
  _elements = slice(this, _ht_control + if(this[0] in [0x50, 0x80], 36, if(this[0] == 0x40, 24, if(this[0] == 0, 28, if(this[0] == 0x20, 34, null)))))
  ssid = if(_elements[0] == 0, string(slice(_elements, 2, _elements[1])), null)   # Network name in a beacon, probe or association request
})"}),
};

}  // namespace
}  // namespace tq
