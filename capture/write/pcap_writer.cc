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
      if (packet.origin != origin_) accept(*packet.origin);
      const int64_t fraction = packet.ts % kSecond;
      if (packet.ts < 0 || packet.ts / kSecond > UINT32_MAX) refuse("holds only times from 1970 to 2106");
      if (!nanoseconds_ && fraction % 1000 != 0) refuse("was begun in microseconds, and a packet has nanoseconds");
      const StoredFrame frame(packet);
      const uint32_t header[] = {static_cast<uint32_t>(packet.ts / kSecond),
                                 static_cast<uint32_t>(nanoseconds_ ? fraction : fraction / 1000), frame.caplen(),
                                 frame.len()};
      out_.append_raw(header);
      frame.append_to(out_);
    }
  }

  void finish() override {
    if (!origin_) accept(expected_);
  }

 private:
  void accept(const Origin& origin) {
    const uint32_t link_type = stored_link_type(origin.link_type);
    if (!origin_) {
      nanoseconds_ = expected_.nanoseconds || origin.nanoseconds;
      const uint32_t fcs = origin.fcs_length ? origin.fcs_length / 2 << 28 | classic_pcap::kHasFcsLength : 0;
      out_.append_raw(classic_pcap::FileHeader{
          .magic = nanoseconds_ ? classic_pcap::kNanosecondMagic : classic_pcap::kMicrosecondMagic,
          .snap_length = std::clamp<uint32_t>(origin.snap_length, classic_pcap::kUsualLargestPacket, kLargestRecord),
          .link = link_type | fcs});
    } else if (const uint32_t first = stored_link_type(origin_->link_type); link_type != first) {
      refuse(fmt::format("holds one link type, and the packets have both {} and {}", first, link_type));
    }
    origin_ = &origin;
  }

  [[noreturn]] void refuse(std::string_view reason) const {
    throw RunError(fmt::format("{}: a pcap file {}\nhint: write to a .pcapng file", name_, reason));
  }

  ByteWriter& out_;
  const Origin& expected_;
  std::string name_;
  const Origin* origin_ = nullptr;  // of the last packet
  bool nanoseconds_ = false;
};

}  // namespace

std::unique_ptr<ResultWriter> make_pcap_writer(ByteWriter& out, const Origin& expected, std::string name) {
  return std::make_unique<PcapWriter>(out, expected, std::move(name));
}

}  // namespace tq
