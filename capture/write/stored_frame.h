// A packet as a capture file holds it. Framings that have no link type of their own are given one: ATM goes inside
// ERF records, and raw records become USER0.
#pragma once

#include <algorithm>

#include "base/byte_writer.h"
#include "capture/formats/erf.h"
#include "types/time_zone.h"

namespace tq {

inline uint32_t stored_link_type(uint32_t link_type) {
  constexpr uint32_t kLinkUser0 = 147;
  return link_type <= 0xffff ? link_type : link_type == kLinkRawRecord ? kLinkUser0 : kLinkErf;
}

// Whether the headers of this link type are in the byte order of the file that holds them.
inline bool follows_file_order(uint32_t link_type) {
  constexpr uint32_t kPflog = 117, kUsbLinux = 189, kUsbLinuxMapped = 220, kNflog = 239;
  return link_type == kPflog || link_type == kUsbLinux || link_type == kUsbLinuxMapped || link_type == kNflog;
}

// The byte order in which a file is written. Only such link types make it big-endian.
struct FileOrder {
  static FileOrder of(const Origin& origin) { return {origin.big_endian && follows_file_order(origin.link_type)}; }
  bool suits(const Origin& origin) const {
    return is_big == origin.big_endian || !follows_file_order(origin.link_type);
  }

  uint16_t half(uint16_t value) const { return is_big ? __builtin_bswap16(value) : value; }
  // Two halves as the word that stands for them.
  uint32_t pair(uint32_t first, uint32_t second) const { return is_big ? first << 16 | second : second << 16 | first; }
  template <class... Words>
  void append(ByteWriter& out, Words... values) const {
    uint32_t words[] = {static_cast<uint32_t>(values)...};
    if (is_big) std::ranges::transform(words, words, [](uint32_t word) { return __builtin_bswap32(word); });
    out.append_raw(words);
  }

  bool is_big = false;
};

class StoredFrame {
 public:
  explicit StoredFrame(const Packet& packet) : body_(packet.bytes()), len_(packet.len) {
    if (packet.origin->link_type > kLinkRawRecord) wrap_in_erf(packet);
  }

  // For a file whose frames all end in `wanted` bytes of check sequence. The frame's own is cut off, and the file's
  // counts as not captured.
  void replace_fcs(uint32_t own, uint32_t wanted) {
    len_ -= std::min(len_, own);
    body_ = body_.first(len_);
    len_ += std::min(wanted, UINT32_MAX - len_);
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
