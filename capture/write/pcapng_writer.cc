#include <tuple>

#include "capture/formats/pcap_layout.h"
#include "capture/write/packet_writer.h"
#include "capture/write/stored_frame.h"

namespace tq {
namespace {

constexpr std::string_view kZeroPadding("\0\0\0\0", 4);

void append_pcapng_option(uint16_t code, std::string_view value, std::string& options) {
  value = value.substr(0, 0xffff);
  const uint16_t header[] = {code, static_cast<uint16_t>(value.size())};
  options.append(reinterpret_cast<const char*>(header), sizeof header);
  options += value;
  options += kZeroPadding.substr(0, -value.size() % 4);
}

class PcapngWriter final : public ResultWriter {
 public:
  PcapngWriter(ByteWriter& out, const Origin& expected) : out_(out), expected_(expected) {
    constexpr uint32_t kVersion = 1, kUnknownLength = 0xffffffff, kSize = 28;
    const uint32_t block[] = {pcapng::kSectionHeader, kSize, pcapng::kByteOrderMagic, kVersion, kUnknownLength,
                              kUnknownLength,         kSize};
    out_.append_raw(block);
  }

  void write(std::span<const Column> columns, Rows rows) override {
    for (const Row row : rows) {
      if (!columns[0].nulls[row]) write_packet(columns[0].as<Packet>()[row]);
    }
  }

  // libpcap refuses a file with no interface.
  void finish() override {
    if (!origin_) switch_to(expected_);
  }

 private:
  // Rotated files share their interfaces.
  using InterfaceKey = std::tuple<uint32_t, uint32_t, uint32_t, std::string>;

  void write_packet(const Packet& packet) {
    if (packet.origin != origin_) switch_to(*packet.origin);
    options_.clear();
    if (packet.annex_size > 0 && !packet.reassembled) copy_options(packet);
    const StoredFrame frame(packet);
    const uint32_t size = pcapng::kPacketHeaderSize + round_up(frame.caplen(), 4) + options_.size() + 4;
    const uint32_t header[] = {
        pcapng::kEnhancedPacket,          size,           id_,        static_cast<uint32_t>(packet.ts >> 32),
        static_cast<uint32_t>(packet.ts), frame.caplen(), frame.len()};
    out_.append_raw(header);
    frame.append_to(out_);
    out_.append(kZeroPadding.substr(0, -frame.caplen() % 4));
    out_.append(options_);
    out_.append_raw(size);
  }

  // Comments and flags stay true of a packet wherever it goes. Drop counts and identifiers do not.
  void copy_options(const Packet& packet) {
    const bool big_endian = packet.origin->big_endian;
    pcapng::for_each_option(packet.annex().from(packet.annex_size % 4), big_endian, [&](uint16_t code, Bytes value) {
      std::string bytes(value.text());
      if (code == pcapng::kPacketFlags && big_endian) std::ranges::reverse(bytes);
      if (code == pcapng::kComment || code == pcapng::kPacketFlags) append_pcapng_option(code, bytes, options_);
    });
    if (!options_.empty()) options_ += kZeroPadding;
  }

  void switch_to(const Origin& origin) {
    origin_ = &origin;
    const uint32_t link_type = stored_link_type(origin.link_type);
    const auto [found, is_new] =
        ids_.try_emplace({link_type, origin.fcs_length, origin.interface_id, origin.interface_name}, ids_.size());
    id_ = found->second;
    if (!is_new) return;
    std::string options;
    if (!origin.interface_name.empty()) append_pcapng_option(pcapng::kInterfaceName, origin.interface_name, options);
    append_pcapng_option(pcapng::kTimeResolution, "\x09", options);
    if (origin.fcs_length) {
      append_pcapng_option(pcapng::kFcsLength, std::string(1, static_cast<char>(origin.fcs_length)), options);
    }
    options += kZeroPadding;
    const uint32_t size = 20 + options.size();
    // libpcap refuses interfaces whose snap lengths differ, so none is given.
    const uint32_t header[] = {pcapng::kInterfaceDescription, size, link_type, 0};
    out_.append_raw(header);
    out_.append(options);
    out_.append_raw(size);
  }

  ByteWriter& out_;
  const Origin& expected_;
  std::map<InterfaceKey, uint32_t> ids_;
  const Origin* origin_ = nullptr;  // of the last packet
  uint32_t id_ = 0;
  std::string options_;
};

}  // namespace

std::unique_ptr<ResultWriter> make_pcapng_writer(ByteWriter& out, const Origin& expected) {
  return std::make_unique<PcapngWriter>(out, expected);
}

}  // namespace tq
