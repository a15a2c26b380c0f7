// Classic pcap: either byte order, micro- or nanosecond, and Kuznetzov's longer record header.
#include <fmt/core.h>

#include "base/cpu.h"
#include "capture/formats/erf.h"
#include "capture/formats/framer.h"
#include "capture/formats/pcap_layout.h"
#include "capture/formats/pcap_vector.h"
#include "types/time_zone.h"

namespace tq {
namespace {

bool is_pcap_magic(uint32_t word) {
  using namespace classic_pcap;
  return word == kMicrosecondMagic || word == kNanosecondMagic || word == kModifiedMagic;
}

template <bool kBigEndian>
class PcapFramer final : public Framer {
 public:
  explicit PcapFramer(FramerContext context) : context_(std::move(context)) {}

  size_t frame(Bytes bytes, PacketRoom& room) override {
    if (!origin_ || starts_another_file(bytes)) return read_file_header(bytes);
    Packet* const first = room.next;
    const size_t size = frame_records(bytes, room);
    if (erf_) erf_->unwrap_all(first, room);
    return size;
  }

  size_t list_plain(Bytes bytes, ListRoom& room) override {
    if (!origin_ || erf_ || has_unordered_lengths_ || record_header_size_ != classic_pcap::kRecordHeaderSize ||
        !room.admit(origin_))
      return 0;
    const size_t done = !kBigEndian && may_use_avx2() ? list_pcap_by_fours(bytes, largest_, tick_, room) : 0;
    return done + list_records(bytes.from(done), room);
  }

 private:
  static uint32_t word(const uint8_t* at) { return load_ordered<kBigEndian, uint32_t>(at); }

  // As where files were joined with cat. A record could look so only if it were empty, and from the year 2055.
  static bool starts_another_file(Bytes bytes) {
    return bytes.size >= classic_pcap::kRecordHeaderSize && is_pcap_magic(word(bytes.data)) &&
           word(bytes.data + 8) == 0;
  }

  size_t read_file_header(Bytes bytes) {
    wanted = classic_pcap::kFileHeaderSize;
    if (bytes.size < wanted) return 0;
    const auto major = load_ordered<kBigEndian, uint16_t>(bytes.data + 4);
    const auto minor = load_ordered<kBigEndian, uint16_t>(bytes.data + 6);
    if (major != 2 && major != 543) {
      damage = fmt::format("unknown pcap version {}.{}", major, minor);
      return 0;
    }
    record_header_size_ = word(bytes.data) == classic_pcap::kModifiedMagic ? 24 : classic_pcap::kRecordHeaderSize;
    tick_ = word(bytes.data) == classic_pcap::kNanosecondMagic ? 1 : 1000;
    // Before version 2.4 the two lengths may be swapped.
    has_unordered_lengths_ = major != 2 || minor < 4;
    const uint32_t link = word(bytes.data + 20);
    Origin origin{.link_type = link & 0xffff,
                  .snap_length = word(bytes.data + 16),
                  .fcs_length = link & classic_pcap::kHasFcsLength ? (link >> 28) * 2 : 0,
                  .nanoseconds = tick_ == 1,
                  .big_endian = kBigEndian,
                  .file = context_.file};
    largest_ = std::clamp<uint32_t>(origin.snap_length, classic_pcap::kUsualLargestPacket, kLargestRecord);
    if (origin.link_type == kLinkErf) erf_ = std::make_unique<ErfRecords>(context_);
    origin_ = context_.origins.add(std::move(origin));
    saw_header = true;
    return classic_pcap::kFileHeaderSize;
  }

  // It reads a header before it knows that to be whole.
  size_t list_records(Bytes bytes, ListRoom& room) const {
    const auto end = reinterpret_cast<uintptr_t>(bytes.data + bytes.size);
    const uint32_t largest = largest_;
    const int64_t tick = tick_;
    const uint8_t* record = bytes.data;
    ListRoom out = room;
    while (out.list.count < out.capacity) {
      // Each record's place depends on the one before, so the processor cannot fetch ahead by itself.
      __builtin_prefetch(record + 1024);
      __builtin_prefetch(record + 1088);
      const uint32_t caplen = word(record + 8);
      const uint8_t* data = opaque(record + classic_pcap::kRecordHeaderSize);
      if (caplen - 1 >= largest || reinterpret_cast<uintptr_t>(data) + caplen > end) [[unlikely]]
        break;
      out.add(data, caplen, word(record + 12), word(record) * kSecond + word(record + 4) * tick);
      record = data + caplen;
    }
    room = out;
    return record - bytes.data;
  }

  size_t frame_records(Bytes bytes, PacketRoom& room) {
    const size_t header_size = record_header_size_;
    const int64_t tick = tick_;
    const Origin* const origin = origin_;
    const uint32_t largest_ordinary = has_unordered_lengths_ ? 0 : largest_;
    const uint8_t* record = bytes.data;
    const uint8_t* const end = bytes.data + bytes.size;
    PacketRoom out = room;
    wanted = header_size;
    while (!out.is_full() && static_cast<size_t>(end - record) >= header_size) {
      uint32_t caplen = word(record + 8);
      uint32_t len = word(record + 12);
      if (caplen - 1 >= largest_ordinary) [[unlikely]] {
        if (has_unordered_lengths_ && caplen > len) std::swap(caplen, len);
        if (!check_unusual(record, caplen)) break;
      }
      const uint8_t* data = record + header_size;
      if (caplen > static_cast<size_t>(end - data)) {
        wanted = header_size + caplen;
        break;
      }
      out.add(data, caplen, len, word(record) * kSecond + word(record + 4) * tick, origin);
      record = data + caplen;
    }
    room = out;
    return record - bytes.data;
  }

  [[gnu::cold]] bool check_unusual(const uint8_t* record, uint32_t caplen) {
    if (caplen > largest_) damage = fmt::format("a record claims {} bytes", caplen);
    if (load<UInt128>(record) == 0) damage = "zeros stand in place of a record";
    if (caplen == 0 && is_pcap_magic(__builtin_bswap32(word(record))))
      damage = "a file of the other byte order follows";
    return damage.empty() && !starts_another_file({record, classic_pcap::kRecordHeaderSize});
  }

  FramerContext context_;
  size_t record_header_size_ = 0;
  int64_t tick_ = 0;
  const Origin* origin_ = nullptr;
  uint32_t largest_ = 0;
  bool has_unordered_lengths_ = false;
  std::unique_ptr<ErfRecords> erf_;
};

}  // namespace

std::unique_ptr<Framer> make_pcap_framer(Bytes start, const FramerContext& context) {
  if (start.size < 4) return nullptr;
  if (is_pcap_magic(load<uint32_t>(start.data))) return std::make_unique<PcapFramer<false>>(context);
  if (is_pcap_magic(load_be32(start.data))) return std::make_unique<PcapFramer<true>>(context);
  return nullptr;
}

}  // namespace tq
