// Writes packets as pcap, which has one link type and one clock for the whole file.
#include <fmt/core.h>

#include "base/error.h"
#include "capture/formats/pcap_layout.h"
#include "capture/write/packet_writer.h"
#include "capture/write/stored_frame.h"

namespace tq {
namespace {

class PcapWriter final : public ResultWriter {
 public:
  PcapWriter(ByteWriter& out, const Origin& expected, std::string name)
      : out_(out), expected_(expected), name_(std::move(name)) {}

  void write(std::span<const Column> columns, Rows rows) override {
    for (const Row row : rows) {
      if (columns[0].nulls[row]) continue;
      const Packet& packet = columns[0].as<Packet>()[row];
      if (packet.origin != origin_) accept(*packet.origin, packet.caplen);
      const int64_t fraction = packet.ts % kSecond;
      if (packet.ts < 0 || packet.ts / kSecond > UINT32_MAX) refuse("holds only times from 1970 to 2106");
      if (!nanoseconds_ && fraction % 1000 != 0) refuse("was begun in microseconds, and a packet has nanoseconds");
      StoredFrame frame(packet);
      if (origin_->fcs_length != fcs_length_) frame.replace_fcs(origin_->fcs_length, fcs_length_);
      if (frame.caplen() > snap_length_) raise_snap_length(frame.caplen());
      order_.append(out_, packet.ts / kSecond, nanoseconds_ ? fraction : fraction / 1000, frame.caplen(), frame.len());
      frame.append_to(out_);
    }
  }

  void finish() override {
    if (!origin_) accept(expected_, 0);
  }

 private:
  void accept(const Origin& origin, uint32_t first_size) {
    const uint32_t link_type = stored_link_type(origin.link_type);
    if (!origin_) {
      nanoseconds_ = expected_.nanoseconds || origin.nanoseconds;
      order_ = FileOrder::of(origin);
      fcs_length_ = origin.fcs_length / 2 * 2;
      snap_length_ = std::clamp<uint32_t>(std::max({origin.snap_length, expected_.snap_length, first_size}),
                                          classic_pcap::kUsualLargestPacket, kLargestRecord);
      const uint32_t fcs = fcs_length_ ? fcs_length_ / 2 << 28 | classic_pcap::kHasFcsLength : 0;
      order_.append(out_, nanoseconds_ ? classic_pcap::kNanosecondMagic : classic_pcap::kMicrosecondMagic,
                    order_.pair(2, 4), 0, 0, snap_length_, link_type | fcs);
    } else if (const uint32_t first = stored_link_type(origin_->link_type); link_type != first) {
      refuse(fmt::format("holds one link type, and the packets have both {} and {}", first, link_type));
    } else if (!order_.suits(origin)) {
      refuse(fmt::format("has one byte order, and the packets of link type {} have both", link_type));
    }
    origin_ = &origin;
  }

  // Readers take a packet that is longer than the header allows for damage.
  void raise_snap_length(uint32_t size) {
    const uint32_t word = order_.is_big ? __builtin_bswap32(size) : size;
    if (!out_.overwrite(offsetof(classic_pcap::FileHeader, snap_length),
                        {reinterpret_cast<const char*>(&word), sizeof word})) {
      refuse(fmt::format("was begun for packets of up to {} bytes, and one has {}", snap_length_, size));
    }
    snap_length_ = size;
  }

  [[noreturn]] void refuse(std::string_view reason) const {
    throw RunError(fmt::format("{}: a pcap file {}\nhint: write to a .pcapng file", name_, reason));
  }

  ByteWriter& out_;
  const Origin& expected_;
  std::string name_;
  const Origin* origin_ = nullptr;  // of the last packet
  FileOrder order_;
  uint32_t fcs_length_ = 0;
  uint32_t snap_length_ = 0;
  bool nanoseconds_ = false;
};

}  // namespace

std::unique_ptr<ResultWriter> make_pcap_writer(ByteWriter& out, const Origin& expected, std::string name) {
  return std::make_unique<PcapWriter>(out, expected, std::move(name));
}

}  // namespace tq
