#include "capture/formats/erf.h"

#include <fmt/core.h>

#include "types/time_zone.h"

namespace tq {
namespace {

constexpr uint8_t kErfMetadata = 27;
constexpr uint8_t kErfPadding = 48;
constexpr uint8_t kErfHasExtension = 0x80;

constexpr uint32_t kErfLinkPpp = 50;
constexpr uint32_t kErfLinkCiscoHdlc = 104;
constexpr uint32_t kErfLinkFrameRelay = 107;

struct ErfLayout {
  uint32_t link_type = kLinkErf;
  size_t prefix = 0;  // bytes between the headers and the frame
};

ErfLayout erf_layout_of(uint8_t type) {
  switch (type) {
    case 1:
    case 10:
    case 15:
    case 19: return {kErfLinkCiscoHdlc, 0};
    case 5:
    case 17: return {kErfLinkCiscoHdlc, 4};
    case 2:
    case 11:
    case 16:
    case 20: return {kLinkEthernet, 2};
    case erf::kAtmCell: return {kLinkAtmCell, 0};
    case 7: return {kLinkAtmCell, 4};
    case erf::kAal5: return {kLinkAtmAal5, 0};
    case 9: return {kLinkAtmAal5, 4};
    case 22:
    case 23: return {kLinkRawIp, 0};
    default: return {};
  }
}

// ERF does not say what an HDLC link carries, but its address byte does.
uint32_t hdlc_link_type(uint8_t address) {
  if (address == 0x0f || address == 0x8f) return kErfLinkCiscoHdlc;
  return address == 0xff ? kErfLinkPpp : kErfLinkFrameRelay;
}

// The other types keep a colour or a hash in that field.
bool has_loss_counter(uint8_t type) { return (type >= 1 && type <= 9) || type == 22 || type == 23; }

bool is_erf_type(uint8_t type) { return (type >= 1 && type <= 29) || type == kErfPadding; }

class ErfFramer final : public Framer {
 public:
  explicit ErfFramer(const FramerContext& context) : records_(context) {}

  size_t frame(Bytes bytes, PacketRoom& room) override {
    size_t at = 0;
    wanted = erf::kHeaderSize;
    while (!room.is_full() && bytes.has(at, erf::kHeaderSize)) {
      const size_t size = load_be16(bytes.data + at + 10);
      const uint8_t type = bytes[at + 8] & ~kErfHasExtension;
      if (size < erf::kHeaderSize || !is_erf_type(type)) {
        damage = fmt::format("a record claims type {} and {} bytes", type, size);
        break;
      }
      if (!bytes.has(at, size)) {
        wanted = size;
        break;
      }
      saw_header |= records_.add({bytes.data + at, size}, room);
      at += size;
    }
    return at;
  }

 private:
  ErfRecords records_;
};

// ERF has no magic number, so its first records must look right: known types, and times that stay together.
bool looks_like_erf(Bytes start) {
  constexpr int64_t kMostSecondsApart = 365 * 24 * 3600;
  constexpr size_t kConvincing = 8;
  size_t count = 0;
  size_t at = 0;
  std::optional<int64_t> previous;
  for (; count < kConvincing && start.has(at, erf::kHeaderSize); ++count) {
    const uint8_t* record = start.data + at;
    const uint8_t type = record[8] & ~kErfHasExtension;
    const size_t size = load_be16(record + 10);
    if (!is_erf_type(type) || size < erf::kHeaderSize) return false;
    at += size;
    if (type == kErfPadding) continue;
    const int64_t second = load<uint32_t>(record + 4);
    if (previous && std::abs(second - *previous) > kMostSecondsApart) return false;
    previous = second;
  }
  return count > 1 || (count == 1 && at == start.size);
}

}  // namespace

const Origin* ErfRecords::origin_of(uint32_t link_type, uint32_t port) {
  const Origin*& origin = origins_[{link_type, port}];
  if (!origin) {
    origin = context_.origins.add({.link_type = link_type,
                                   .fcs_length = link_type == kLinkEthernet ? 4U : 0U,
                                   .interface_id = port,
                                   .nanoseconds = true,
                                   .file = context_.file});
  }
  return origin;
}

bool ErfRecords::add(Bytes record, PacketRoom& room) {
  const uint8_t type = record[8] & ~kErfHasExtension;
  if (type == kErfMetadata || type == kErfPadding) return false;
  const uint16_t lost = has_loss_counter(type) ? load_be16(record.data + 12) : 0;
  if (lost) context_.report.interface_drops += lost;

  size_t at = erf::kHeaderSize;
  for (bool more = record[8] & kErfHasExtension; more && at < record.size; at += 8) {
    more = record[at] & kErfHasExtension;
  }
  auto [link_type, prefix] = erf_layout_of(type);
  const uint32_t wire_length = load_be16(record.data + 14);
  Bytes frame = link_type == kLinkErf ? record : record.from(at + prefix).first(wire_length);
  if (link_type == kLinkAtmCell) frame = record.from(at + prefix).first(52);
  if (link_type == kErfLinkCiscoHdlc && !frame.empty()) link_type = hdlc_link_type(frame[0]);

  const uint64_t fraction = (uint64_t{load<uint32_t>(record.data)} * kSecond + (1U << 31)) >> 32;
  const int64_t ts = load<uint32_t>(record.data + 4) * kSecond + static_cast<int64_t>(fraction);
  room.add(frame.data, frame.size, std::max<uint32_t>(wire_length, frame.size), ts,
           origin_of(link_type, record[9] & 3));
  return lost > 0;
}

void ErfRecords::unwrap_all(Packet* first, PacketRoom& room) {
  const std::span<const Packet> outer(first, room.next);
  room.next = first;
  room.number -= outer.size();
  for (const Packet packet : outer) {
    room.wire_bytes -= packet.len;
    if (packet.origin->link_type == kLinkErf && packet.caplen >= erf::kHeaderSize) {
      add(packet.bytes(), room);
    } else {
      room.add(packet.data, packet.caplen, packet.len, packet.ts, packet.origin, packet.annex_size);
    }
  }
}

size_t bytes_to_tell_erf(Bytes start) {
  if (start.size < erf::kHeaderSize || !is_erf_type(start[8] & ~kErfHasExtension)) return 0;
  return load_be16(start.data + 10) + erf::kHeaderSize;
}

std::unique_ptr<Framer> make_erf_framer(Bytes start, const FramerContext& context) {
  return looks_like_erf(start) ? std::make_unique<ErfFramer>(context) : nullptr;
}

}  // namespace tq
