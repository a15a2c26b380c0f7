// Endace's Extensible Record Format. Its records stand in files of their own, or inside pcap and pcapng records.
#pragma once

#include <map>

#include "capture/formats/framer.h"

namespace tq {

constexpr uint32_t kLinkErf = 197;

namespace erf {
constexpr size_t kHeaderSize = 16;
constexpr uint8_t kAtmCell = 3;
constexpr uint8_t kAal5 = 4;
}  // namespace erf

class ErfRecords {
 public:
  explicit ErfRecords(FramerContext context) : context_(std::move(context)) {}

  // Adds the packet in a record of kHeaderSize bytes or more, unless it is padding or metadata. Returns whether the
  // record told of lost packets.
  bool add(Bytes record, PacketRoom& room);
  // Replaces each packet of link type ERF, from `first` on, by the one inside.
  void unwrap_all(Packet* first, PacketRoom& room);

 private:
  const Origin* origin_of(uint32_t link_type, uint32_t port);

  FramerContext context_;
  std::map<std::pair<uint32_t, uint32_t>, const Origin*> origins_;
};

}  // namespace tq
