// Writes packets as pcapng, with their interfaces, their options and the secrets that came before them.
#include <tuple>

#include "capture/formats/pcap_layout.h"
#include "capture/write/packet_writer.h"
#include "capture/write/stored_frame.h"
#include "types/annex.h"
#include "types/secrets.h"

namespace tq {
namespace {

constexpr std::string_view kZeroPadding("\0\0\0\0", 4);

class PcapngWriter final : public ResultWriter {
 public:
  PcapngWriter(ByteWriter& out, const Origin& expected) : out_(out), expected_(expected) {}

  void write(std::span<const Column> columns, Rows rows) override {
    for (const Row row : rows) {
      if (!columns[0].nulls[row]) write_packet(columns[0].as<Packet>()[row]);
    }
  }

  void finish() override {
    // libpcap refuses a file with no interface. Its name and secrets may have been meant to stay behind.
    const Origin bare{.link_type = expected_.link_type};
    if (!origin_) switch_to(bare);
    // An input may have secrets after its last packet.
    for (const CopiedSecrets& each : secrets_) write_secrets(each.from, each.from->size());
  }

 private:
  // Rotated files share their interfaces.
  using InterfaceKey = std::tuple<uint32_t, uint32_t, uint32_t, std::string>;
  struct CopiedSecrets {
    std::shared_ptr<const Secrets> from;
    size_t count = 0;
  };

  void append_option(uint16_t code, std::string_view value, std::string& options) const {
    value = value.substr(0, 0xffff);
    const uint16_t header[] = {order_.half(code), order_.half(static_cast<uint16_t>(value.size()))};
    options.append(reinterpret_cast<const char*>(header), sizeof header);
    options += value;
    options += kZeroPadding.substr(0, -value.size() % 4);
  }

  void start_section(FileOrder order) {
    constexpr uint32_t kUnknownLength = 0xffffffff, kSize = 28;
    order_ = order;
    ids_.clear();
    order_.append(out_, pcapng::kSectionHeader, kSize, pcapng::kByteOrderMagic, order_.pair(1, 0), kUnknownLength,
                  kUnknownLength, kSize);
  }

  // Writes those of the first `count` that it has not yet written.
  void write_secrets(const std::shared_ptr<const Secrets>& secrets, size_t count) {
    const auto [place, is_new] = secrets_places_.try_emplace(secrets.get(), secrets_.size());
    if (is_new) secrets_.push_back({secrets});
    for (size_t& copied = secrets_[place->second].count; copied < count; ++copied) {
      const auto& [type, data] = (*secrets)[copied];
      const size_t size = 20 + round_up(data.size(), 4);
      order_.append(out_, pcapng::kDecryptionSecrets, size, type, data.size());
      out_.append(data);
      out_.append(kZeroPadding.substr(0, -data.size() % 4));
      order_.append(out_, size);
    }
  }

  void write_packet(const Packet& packet) {
    if (packet.origin != origin_) switch_to(*packet.origin);
    options_.clear();
    if (packet.annex_size > 0) copy_options(packet);
    const StoredFrame frame(packet);
    const uint32_t size = pcapng::kPacketHeaderSize + round_up(frame.caplen(), 4) + options_.size() + 4;
    order_.append(out_, pcapng::kEnhancedPacket, size, id_, packet.ts >> 32, packet.ts, frame.caplen(), frame.len());
    frame.append_to(out_);
    out_.append(kZeroPadding.substr(0, -frame.caplen() % 4));
    out_.append(options_);
    order_.append(out_, size);
  }

  // Comments and flags stay true of a packet wherever it goes. Drop counts and identifiers do not.
  void copy_options(const Packet& packet) {
    const bool big_endian = packet.origin->big_endian;
    pcapng::for_each_option(pcapng_options_of(packet), big_endian, [&](uint16_t code, Bytes value) {
      std::string bytes(value.text());
      if (code == pcapng::kPacketFlags && big_endian != order_.is_big) std::ranges::reverse(bytes);
      if (code == pcapng::kComment || code == pcapng::kPacketFlags) append_option(code, bytes, options_);
    });
    if (!options_.empty()) options_ += kZeroPadding;
  }

  void switch_to(const Origin& origin) {
    if (!origin_ || !order_.suits(origin)) start_section(FileOrder::of(origin));
    origin_ = &origin;
    if (origin.secrets) write_secrets(origin.secrets, origin.secrets_before);
    const uint32_t link_type = stored_link_type(origin.link_type);
    const auto [found, is_new] =
        ids_.try_emplace({link_type, origin.fcs_length, origin.interface_id, origin.interface_name}, ids_.size());
    id_ = found->second;
    if (!is_new) return;
    std::string options;
    if (!origin.interface_name.empty()) append_option(pcapng::kInterfaceName, origin.interface_name, options);
    append_option(pcapng::kTimeResolution, "\x09", options);
    if (origin.fcs_length) {
      append_option(pcapng::kFcsLength, std::string(1, static_cast<char>(origin.fcs_length)), options);
    }
    options += kZeroPadding;
    const uint32_t size = 20 + options.size();
    // libpcap refuses interfaces whose snap lengths differ, so none is given.
    order_.append(out_, pcapng::kInterfaceDescription, size, order_.pair(link_type, 0), 0);
    out_.append(options);
    order_.append(out_, size);
  }

  ByteWriter& out_;
  const Origin& expected_;
  std::map<InterfaceKey, uint32_t> ids_;
  const Origin* origin_ = nullptr;  // of the last packet
  std::vector<CopiedSecrets> secrets_;
  std::map<const Secrets*, size_t> secrets_places_;
  FileOrder order_;
  uint32_t id_ = 0;
  std::string options_;
};

}  // namespace

std::unique_ptr<ResultWriter> make_pcapng_writer(ByteWriter& out, const Origin& expected) {
  return std::make_unique<PcapngWriter>(out, expected);
}

}  // namespace tq
