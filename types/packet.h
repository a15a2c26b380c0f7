// A captured packet or raw record: the value from which every packet field is computed.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

#include "base/bytes.h"

namespace tq {

// LINKTYPE numbers are 16 bits. Larger ones name framings that pcap has no number for.
constexpr uint32_t kLinkEthernet = 1;
constexpr uint32_t kLinkRawIp = 101;
constexpr uint32_t kLinkRawRecord = 0x10000;  // a record of a declared type, with no known headers
constexpr uint32_t kLinkAtmTrace = 0x10001;   // a 64-byte AtmTrace record: time, CRC, cell header, payload
constexpr uint32_t kLinkAtmCell = 0x10002;    // a 4-byte cell header (no HEC), then the cell's payload
constexpr uint32_t kLinkAtmAal5 = 0x10003;    // a 4-byte cell header, then a whole AAL5 packet

class Secrets;

// What the packets of one interface of one input share. Its maker keeps it alive and unchanged until the run ends.
struct Origin {
  uint32_t link_type = kLinkEthernet;
  uint32_t snap_length = 0;
  uint32_t fcs_length = 0;  // bytes of frame check sequence that end each frame
  uint32_t interface_id = 0;
  bool nanoseconds = false;  // times are finer than microseconds
  bool big_endian = false;   // the byte order of the file, and so of the pcapng options in an annex
  std::string interface_name;
  std::string file;
  // The keys that a pcapng file carries for decrypting its packets, and how many of them come before these packets.
  std::shared_ptr<const Secrets> secrets;
  size_t secrets_before = 0;
  // Of records that are rows: see types/row_input.h.
  uint32_t row_input = 0;
  int64_t lateness = 0;
};

// Where the outermost IP and transport headers are. Filled in by decode_layers(); zero before.
struct Layers {
  uint16_t network = 0;    // offset of the IP header
  uint16_t transport = 0;  // offset of the header that `proto` names; 0 if it is not in this packet
  uint16_t trailer = 0;    // captured bytes after the end of the IP packet
  uint8_t proto = 0;
  uint8_t flags = 0;  // see protocols/decode/layers.h
};

// At least this many readable bytes follow every packet's data, so that decoders may load first and check after.
constexpr size_t kPacketSlack = 128;

struct Packet {
  static constexpr size_t kLargestAnnex = (1 << 19) - 1;

  const uint8_t* data = nullptr;
  uint32_t caplen = 0;
  uint32_t len = 0;
  int64_t ts = 0;  // nanoseconds since the Unix epoch
  const Origin* origin = nullptr;
  uint64_t number : 44 = 0;  // from 1, across the whole input
  // Bytes that follow the captured ones and travel with them: the pcapng block's options and, if
  // `reassembled`, the whole messages that this segment completes. See types/annex.h.
  uint64_t annex_size : 19 = 0;
  uint64_t reassembled : 1 = 0;
  Layers layers;

  // One store for each word, which compilers do not manage by themselves.
  void set(const uint8_t* bytes, uint32_t captured, uint32_t length, int64_t time, const Origin* from, uint64_t ordinal,
           uint64_t annex = 0) {
    data = bytes;
    store(reinterpret_cast<char*>(this) + offsetof(Packet, caplen), captured | uint64_t{length} << 32);
    ts = time;
    origin = from;
    store(reinterpret_cast<char*>(this) + offsetof(Packet, origin) + sizeof(void*), ordinal | annex << 44);
    store(&layers, uint64_t{0});
  }
  Bytes bytes() const { return {data, caplen}; }
  Bytes annex() const { return {data + caplen, annex_size}; }
};
static_assert(sizeof(Packet) == 48);

// Fills in each packet's `layers`. This and the next are defined in protocols/decode/, and declared here because every
// rewriter needs them.
void decode_layers(std::span<Packet> packets);

// Whether decode_layers() can see through this link type.
bool is_known_link_type(uint32_t link_type);

}  // namespace tq
