// The numbers of the pcap and pcapng formats, for their readers and writers.
#pragma once

#include <cstdint>

#include "base/bytes.h"

namespace tq::classic_pcap {

constexpr uint32_t kMicrosecondMagic = 0xa1b2c3d4;
constexpr uint32_t kNanosecondMagic = 0xa1b23c4d;
constexpr uint32_t kModifiedMagic = 0xa1b2cd34;
constexpr size_t kFileHeaderSize = 24;
constexpr size_t kRecordHeaderSize = 16;
constexpr uint32_t kHasFcsLength = 1 << 26;  // in the link type's word, whose top 4 bits then count 16-bit words
constexpr uint32_t kUsualLargestPacket = 256 << 10;  // libpcap's and Wireshark's limit

struct FileHeader {
  uint32_t magic = kMicrosecondMagic;
  uint16_t major = 2;
  uint16_t minor = 4;
  uint32_t reserved[2] = {};
  uint32_t snap_length = kUsualLargestPacket;
  uint32_t link = 0;
};
static_assert(sizeof(FileHeader) == kFileHeaderSize);

}  // namespace tq::classic_pcap

namespace tq::pcapng {

constexpr uint32_t kSectionHeader = 0x0a0d0d0a;
constexpr uint32_t kInterfaceDescription = 1;
constexpr uint32_t kObsoletePacket = 2;
constexpr uint32_t kSimplePacket = 3;
constexpr uint32_t kInterfaceStatistics = 5;
constexpr uint32_t kEnhancedPacket = 6;
constexpr uint32_t kDecryptionSecrets = 10;
constexpr uint32_t kByteOrderMagic = 0x1a2b3c4d;
constexpr size_t kPacketHeaderSize = 28;

constexpr uint16_t kComment = 1;
constexpr uint16_t kPacketFlags = 2;
constexpr uint16_t kPacketDropCount = 4;
constexpr uint16_t kInterfaceName = 2;
constexpr uint16_t kTimeResolution = 9;
constexpr uint16_t kFcsLength = 13;
constexpr uint16_t kTimeOffset = 14;
constexpr uint16_t kInterfaceDrops = 5;
constexpr uint16_t kSystemDrops = 7;

// Calls `visit(code, value)` for each option that is whole.
template <class Visit>
void for_each_option(Bytes options, bool big_endian, Visit visit) {
  while (options.size >= 4) {
    const uint16_t code = big_endian ? load_be16(options.data) : load<uint16_t>(options.data);
    const uint16_t size = big_endian ? load_be16(options.data + 2) : load<uint16_t>(options.data + 2);
    if (code == 0 || !options.has(4, size)) return;
    visit(code, Bytes{options.data + 4, size});
    options = options.from(4 + round_up(size, 4));
  }
}

}  // namespace tq::pcapng
