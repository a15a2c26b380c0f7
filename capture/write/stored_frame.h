// A packet as a capture file holds it. Framings that have no link type of their own are given one: ATM goes inside
// ERF records, and raw records become USER0.
#pragma once

#include "base/byte_writer.h"
#include "capture/formats/erf.h"
#include "types/time_zone.h"

namespace tq {

inline uint32_t stored_link_type(uint32_t link_type) {
  constexpr uint32_t kLinkUser0 = 147;
  return link_type <= 0xffff ? link_type : link_type == kLinkRawRecord ? kLinkUser0 : kLinkErf;
}

class StoredFrame {
 public:
  explicit StoredFrame(const Packet& packet) : body_(packet.bytes()), len_(packet.len) {
    if (packet.origin->link_type > kLinkRawRecord) wrap_in_erf(packet);
  }

  uint32_t caplen() const { return prefix_size_ + body_.size; }
  uint32_t len() const { return std::max<uint32_t>(len_, prefix_size_ ? caplen() : 0); }
  void append_to(ByteWriter& out) const {
    out.append({prefix_, prefix_size_});
    out.append(body_.text());
  }

 private:
  void wrap_in_erf(const Packet& packet) {
    constexpr size_t kAtmTraceCellOffset = 12;
    constexpr uint8_t kVariableLength = 4;
    if (packet.origin->link_type == kLinkAtmTrace) {
      body_ = body_.from(kAtmTraceCellOffset);
      len_ = body_.size;
    }
    body_ = body_.first(0xffff - erf::kHeaderSize);
    const auto time = static_cast<uint64_t>(packet.ts);
    store(prefix_, time / kSecond << 32 | ((time % kSecond << 32) + kSecond / 2) / kSecond);
    prefix_[8] = packet.origin->link_type == kLinkAtmAal5 ? erf::kAal5 : erf::kAtmCell;
    prefix_[9] = static_cast<char>(kVariableLength | (packet.origin->interface_id & 3));
    store(prefix_ + 10, __builtin_bswap16(erf::kHeaderSize + body_.size));
    store(prefix_ + 12, uint16_t{0});
    store(prefix_ + 14, __builtin_bswap16(std::min(len_, 0xffffU)));
    prefix_size_ = erf::kHeaderSize;
  }

  Bytes body_;
  uint32_t len_;
  char prefix_[erf::kHeaderSize];
  size_t prefix_size_ = 0;
};

}  // namespace tq
