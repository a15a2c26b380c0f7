// ATM: cells, AAL5 packets (RFC 2684), Classical IP, SunATM, and the 64-byte records of DAG cards.
#include "protocols/link/atm.h"

#include "protocols/declare.h"
#include "protocols/decode/framing.h"
#include "types/time_zone.h"

namespace tq {
namespace {

constexpr uint32_t kLinkSunAtm = 123;

// LLC, or IP alone on a circuit that carries nothing else.
Next aal5_payload_framing(Bytes payload) {
  const bool is_ip = (payload[0] >= 0x45 && payload[0] <= 0x4f) || payload[0] >> 4 == 6;
  return {is_ip ? ip_framing : llc_framing, 0};
}

// Only the SNAP header tells a packet's first cell from the others, whose payload may look like anything.
Next atm_cell_framing(Bytes cell) {
  const bool is_first = cell.from(kAtmHeaderSize).text().starts_with("\xaa\xaa\x03") && !(cell[3] & 8);
  return is_first ? Next{llc_framing, kAtmHeaderSize} : Next{};
}

template <size_t kCellAt>
size_t atm_cell_shortcut(const uint8_t* frame) {
  const uint8_t* cell = frame + kCellAt;
  const bool is_first = !(cell[3] & 8) & (load_be64(cell + 4) >> 16 == 0xaaaa03000000) & is_ip_ether_type(cell + 10);
  return shortcut_if(is_first, kCellAt + 12);
}

Next atm_trace_framing(Bytes /*record*/) { return {atm_cell_framing, kAtmTraceCellAt}; }
Next aal5_framing(Bytes /*header*/) { return {aal5_payload_framing, kAtmHeaderSize}; }

Next sun_atm_framing(Bytes header) {
  constexpr uint8_t kLanEmulation = 1;
  constexpr uint8_t kLlcMultiplexed = 2;
  if ((header[0] & 15) == kLanEmulation)
    return header.has(4, 1) && header[4] != 0xff ? Next{ethernet_framing, 6} : Next{};
  return (header[0] & 15) <= kLlcMultiplexed ? Next{aal5_payload_framing, 4} : Next{};
}

// SunATM's header is put in the form of a cell's.
inline std::optional<Bytes> atm_header_of(const Call& call, const Packet& packet) {
  const uint32_t link_type = packet.origin->link_type;
  if (link_type != kLinkSunAtm) return unless_empty(link_type == kLinkAtmAal5 ? packet.bytes() : atm_cell_of(packet));
  if (packet.caplen < 4) return std::nullopt;
  auto* header = call.arena.array<uint8_t>(kAtmHeaderSize + kPacketSlack);
  store(header, __builtin_bswap32((load_be32(packet.data) & 0xffffff) << 4));
  return Bytes{header, kAtmHeaderSize};
}

// 32 bits of seconds above 32 of binary fraction, little-endian.
inline std::optional<int64_t> dag_time(Bytes record) {
  if (!record.has(0, 8)) return std::nullopt;
  return load<uint32_t>(record.data + 4) * kSecond + ((load<uint32_t>(record.data) * kSecond + (1LL << 31)) >> 32);
}

const bool kAtmDefined[] = {
    define("_dag_time", "", {kBytes}, kTime, [](Bytes record) { return dag_time(record); }),
    register_shortcut({kLinkAtmTrace}, atm_cell_shortcut<kAtmTraceCellAt>),
    register_shortcut({kLinkAtmCell}, atm_cell_shortcut<0>),
    register_link_function("_atm_header"),
    register_framing(Numbering::LinkType, {kLinkAtmTrace}, atm_trace_framing),
    register_framing(Numbering::LinkType, {kLinkAtmCell}, atm_cell_framing),
    register_framing(Numbering::LinkType, {kLinkAtmAal5}, aal5_framing),
    register_framing(Numbering::LinkType, {kLinkSunAtm}, sun_atm_framing),
    register_framing(Numbering::LinkType, {11, 16, 18, 19, 100, 106}, aal5_payload_framing),
    define_digested_field(
        "_atm_header", kBytes, lift([](const Call& call, const Packet& packet) { return atm_header_of(call, packet); }),
        digest_link_header([](uint32_t link_type) { return link_type == kLinkAtmTrace; }, kAtmTraceCellAt), {}),
    register_protocol({"atm", R"(
type atm at _atm_header(_packet) {           # An ATM cell, or the circuit of an AAL5 packet
  gfc: bits(4)                               # Generic flow control
  vpi: bits(8)                               # Virtual path identifier
  vci: bits(16)                              # Virtual channel identifier
  payload_type: bits(3)                      # Payload type
  cell_loss_priority: bits(1)                # Cell loss priority
  last_cell = payload_type in [1, 3]         # A user cell that ends its AAL5 packet
  payload = slice(this, 4)                   # The bytes after the header
})"}),
    register_protocol({"AtmTrace", R"(
type AtmTrace record 64 {                    # A cell as DAG cards recorded it; read with --type AtmTrace
  crc: u32 at 8                              # CRC
  ts = _dag_time(this)                       # Time of capture
})",
                       kLinkAtmTrace}),
};

}  // namespace
}  // namespace tq
