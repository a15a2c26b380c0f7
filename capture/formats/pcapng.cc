// pcapng. Byte order and interface numbers restart with each section, and each interface has its own link type and
// clock. A packet's options travel with it as its annex.
#include <fmt/core.h>

#include "capture/formats/erf.h"
#include "capture/formats/framer.h"
#include "capture/formats/pcap_layout.h"
#include "types/secrets.h"
#include "types/time_zone.h"

namespace tq {
namespace {

using namespace pcapng;

struct SectionInterface {
  const Origin* origin = nullptr;
  uint64_t tick = 1000;  // nanoseconds, or 0 if a tick is not a whole number of them
  UInt128 ticks_per_second = 1'000'000;
  uint64_t time_offset = 0;
  uint64_t interface_drops = 0;  // the highest of the running totals in its statistics
  uint64_t system_drops = 0;
  uint64_t drops_between_packets = 0;  // the same losses, as packet blocks tell them
  uint64_t reported_kernel_drops = 0;

  // Absurd times wrap around.
  int64_t time_of(uint64_t ticks) const {
    const uint64_t time = tick ? ticks * tick : static_cast<uint64_t>(UInt128{ticks} * kSecond / ticks_per_second);
    return static_cast<int64_t>(time + time_offset);
  }
  void set_resolution(uint8_t code) {
    ticks_per_second = 1;
    for (int i = 0; i < (code & 0x7f) && ticks_per_second >> 100 == 0; ++i) ticks_per_second *= code & 0x80 ? 2 : 10;
    tick = kSecond % ticks_per_second == 0 ? static_cast<uint64_t>(kSecond / ticks_per_second) : 0;
  }
};

class PcapngFramer final : public Framer {
 public:
  explicit PcapngFramer(const FramerContext& context) : context_(context), erf_(context) {}

  size_t frame(Bytes bytes, PacketRoom& room) override {
    Packet* const first = room.next;
    size_t at = 0;
    while (at < bytes.size && !room.is_full()) {
      at += big_endian_ ? frame_plain_packets<true>(bytes.from(at), room)
                        : frame_plain_packets<false>(bytes.from(at), room);
      if (room.next != first) last_time = room.next[-1].ts;
      const size_t size = room.is_full() ? 0 : read_block(bytes.from(at), room);
      if (size == 0) break;
      at += size;
    }
    if (has_erf_) erf_.unwrap_all(first, room);
    return at;
  }

  size_t list_plain(Bytes bytes, ListRoom& room) override {
    if (interfaces_.size() != 1 || has_erf_ || big_endian_ || !room.admit(interfaces_[0].origin)) return 0;
    ListRoom out = room;
    const size_t size = walk_plain_packets<false>(bytes, out.capacity - out.list.count,
                                                  [&](const uint8_t* data, uint32_t caplen, uint32_t len, int64_t ts,
                                                      const Origin*) { out.add(data, caplen, len, ts); });
    room = out;
    if (size) last_time = room.last_time;
    return size;
  }

 private:
  static constexpr size_t kSmallestBlock = 12;

  uint16_t half(const uint8_t* at) const { return big_endian_ ? load_be16(at) : load<uint16_t>(at); }
  uint32_t word(const uint8_t* at) const { return big_endian_ ? load_be32(at) : load<uint32_t>(at); }
  uint64_t number(Bytes value) const {
    return value.size != 8 ? 0 : big_endian_ ? load_be64(value.data) : load<uint64_t>(value.data);
  }

  template <bool kBigEndian>
  size_t frame_plain_packets(Bytes bytes, PacketRoom& room) const {
    PacketRoom out = room;
    const size_t size =
        walk_plain_packets<kBigEndian>(bytes, out.end - out.next, [&](auto... parts) { out.add(parts...); });
    room = out;
    return size;
  }

  // The fast path: at most `room` sound enhanced packet blocks without options. It stops at anything else.
  template <bool kBigEndian, class Add>
  [[gnu::always_inline]] size_t walk_plain_packets(Bytes bytes, size_t room, Add add) const {
    const auto word = load_ordered<kBigEndian, uint32_t>;
    const std::span<const SectionInterface> interfaces = interfaces_;
    const uint8_t* block = bytes.data;
    const uint8_t* const end = bytes.data + bytes.size;
    for (; room && static_cast<size_t>(end - block) > kPacketHeaderSize; --room) {
      __builtin_prefetch(block + 1024);
      __builtin_prefetch(block + 1088);
      const size_t size = word(block + 4);
      const uint32_t id = word(block + 8);
      const uint32_t caplen = word(block + 20);
      if (word(block) != kEnhancedPacket || size != kPacketHeaderSize + round_up(caplen, 4) + 4 ||
          size > static_cast<size_t>(end - block) || id >= interfaces.size() || word(block + size - 4) != size) {
        break;
      }
      const int64_t ts = interfaces[id].time_of(uint64_t{word(block + 12)} << 32 | word(block + 16));
      add(block + kPacketHeaderSize, caplen, word(block + 24), ts, interfaces[id].origin);
      block += size;
    }
    return block - bytes.data;
  }

  // Returns the block's size, or 0 if it is unfinished or damaged.
  size_t read_block(Bytes bytes, PacketRoom& room) {
    wanted = kSmallestBlock;
    if (bytes.size < wanted) return 0;
    const uint32_t type = word(bytes.data);
    if (type == kSectionHeader) {
      big_endian_ = load_be32(bytes.data + 8) == kByteOrderMagic;
      if (word(bytes.data + 8) != kByteOrderMagic) return fail("a section header has no byte-order mark");
    }
    const size_t size = word(bytes.data + 4);
    const bool is_needed = type == kSectionHeader || (type <= kEnhancedPacket && type != kNameResolution);
    if (size < kSmallestBlock || size % 4 != 0 || size > (is_needed ? kLargestRecord : kLargestSkippedBlock)) {
      return fail(fmt::format("a block claims {} bytes", size));
    }
    if (size > kLargestRecord && type == kDecryptionSecrets) {
      context_.report.warn(context_.file + ": a block of decryption secrets is over 4 MiB, and is left out");
    }
    if (size > kLargestRecord) return size;
    wanted = size;
    if (bytes.size < size) return 0;
    if (word(bytes.data + size - 4) != size) return fail("a block's two lengths differ");
    const Bytes body{bytes.data + 8, size - kSmallestBlock};
    switch (type) {
      case kSectionHeader: read_section(body); break;
      case kInterfaceDescription: read_interface(body); break;
      case kInterfaceStatistics: read_statistics(body); break;
      case kDecryptionSecrets: read_secrets(body); break;
      case kSimplePacket: read_simple_packet(body, room); break;
      case kObsoletePacket:
      case kEnhancedPacket: read_packet(body, type == kObsoletePacket, room); break;
      default: break;
    }
    return damage.empty() ? size : 0;
  }

  void read_section(Bytes body) {
    if (!is_long_enough(body, 16)) return;
    if (half(body.data + 4) != 1) fail(fmt::format("unknown pcapng version {}", half(body.data + 4)));
    interfaces_.clear();
    saw_header = true;
  }

  void read_interface(Bytes body) {
    if (!is_long_enough(body, 8)) return;
    SectionInterface interface;
    Origin origin{.link_type = half(body.data),
                  .snap_length = word(body.data + 4),
                  .interface_id = static_cast<uint32_t>(interfaces_.size()),
                  .big_endian = big_endian_,
                  .file = context_.file,
                  .secrets = secrets_,
                  .secrets_before = secrets_->size()};
    for_each_option(body.from(8), big_endian_, [&](uint16_t code, Bytes value) {
      if (code == kInterfaceName) origin.interface_name = value.text().substr(0, value.text().find('\0'));
      if (code == kTimeResolution && value.size == 1) interface.set_resolution(value[0]);
      if (code == kTimeOffset) interface.time_offset = number(value) * kSecond;
      // The specification says bits, and its example gives bytes.
      if (code == kFcsLength && value.size == 1) origin.fcs_length = value[0] < 8 ? value[0] : value[0] / 8;
    });
    origin.nanoseconds = interface.tick == 0 || interface.tick % 1000 != 0;
    has_erf_ |= origin.link_type == kLinkErf;
    interface.origin = context_.origins.add(std::move(origin));
    interfaces_.push_back(interface);
    saw_header = true;
  }

  // Later packets get new origins, so that a writer knows which secrets go before them.
  void read_secrets(Bytes body) {
    if (body.size < 8 || !body.has(8, word(body.data + 4))) return;
    context_.origins.charge(sizeof(Secrets::Entry) + body.size);
    secrets_->add({word(body.data), std::string(body.from(8).first(word(body.data + 4)).text())});
    for (SectionInterface& interface : interfaces_) {
      Origin origin = *interface.origin;
      origin.secrets_before = secrets_->size();
      interface.origin = context_.origins.add(std::move(origin));
    }
    saw_header = true;
  }

  void read_statistics(Bytes body) {
    if (body.size < 12 || word(body.data) >= interfaces_.size()) return;
    SectionInterface& interface = interfaces_[word(body.data)];
    for_each_option(body.from(12), big_endian_, [&](uint16_t code, Bytes value) {
      const uint64_t count = number(value);
      if (count == 0 || count == UINT64_MAX) return;
      if (code == kSystemDrops) interface.system_drops = std::max(interface.system_drops, count);
      if (code == kInterfaceDrops && count > interface.interface_drops) {
        context_.report.interface_drops += count - std::exchange(interface.interface_drops, count);
      }
      if (code == kSystemDrops || code == kInterfaceDrops) report_kernel_drops(interface);
    });
  }

  void report_kernel_drops(SectionInterface& interface) {
    const uint64_t between = interface.drops_between_packets;
    const uint64_t total = std::max({interface.reported_kernel_drops, interface.system_drops,
                                     between - std::min(between, interface.interface_drops)});
    context_.report.kernel_drops += total - std::exchange(interface.reported_kernel_drops, total);
    saw_header = true;
  }

  void read_simple_packet(Bytes body, PacketRoom& room) {
    if (!is_long_enough(body, 4) || !is_described(0)) return;
    const Origin* origin = interfaces_[0].origin;
    const uint32_t len = word(body.data);
    const size_t caplen = std::min<size_t>({len, body.size - 4, origin->snap_length ? origin->snap_length : len});
    room.add(body.data + 4, caplen, len, last_time, origin);
  }

  void read_packet(Bytes body, bool is_obsolete, PacketRoom& room) {
    constexpr size_t kFields = kPacketHeaderSize - 8;
    if (!is_long_enough(body, kFields)) return;
    const uint32_t id = is_obsolete ? half(body.data) : word(body.data);
    const uint32_t caplen = word(body.data + 12);
    if (!is_described(id) || !is_long_enough(body, kFields + caplen)) return;
    SectionInterface& interface = interfaces_[id];
    const Bytes annex = body.from(kFields + caplen);
    uint64_t drops = is_obsolete && half(body.data + 2) != 0xffff ? half(body.data + 2) : 0;
    for_each_option(annex.from(annex.size % 4), big_endian_, [&](uint16_t code, Bytes value) {
      if (code == kPacketDropCount) drops = number(value);
    });
    if (drops > 0) {
      interface.drops_between_packets += drops;
      report_kernel_drops(interface);
    }
    last_time = interface.time_of(uint64_t{word(body.data + 4)} << 32 | word(body.data + 8));
    room.add(body.data + kFields, caplen, word(body.data + 16), last_time, interface.origin,
             annex.size <= Packet::kLargestAnnex ? annex.size : 0);
  }

  bool is_long_enough(Bytes body, size_t size) {
    if (body.size < size) fail("a block is too short for its contents");
    return damage.empty();
  }
  bool is_described(uint32_t id) {
    if (id >= interfaces_.size()) fail(fmt::format("a packet is from interface {}, which is not described", id));
    return damage.empty();
  }
  size_t fail(std::string reason) {
    damage = std::move(reason);
    return 0;
  }

  static constexpr uint32_t kNameResolution = 4;
  static constexpr size_t kLargestSkippedBlock = 1 << 30;

  FramerContext context_;
  ErfRecords erf_;
  std::shared_ptr<Secrets> secrets_ = std::make_shared<Secrets>();
  bool has_erf_ = false;
  bool big_endian_ = false;
  std::vector<SectionInterface> interfaces_;
};

}  // namespace

std::unique_ptr<Framer> make_pcapng_framer(Bytes start, const FramerContext& context) {
  if (start.size < 4 || load<uint32_t>(start.data) != pcapng::kSectionHeader) return nullptr;
  return std::make_unique<PcapngFramer>(context);
}

}  // namespace tq
