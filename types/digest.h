// What most queries read of a run of packets, as flat arrays by row, so that a field can be computed for a whole batch
// with vector instructions. A packet is 48 bytes; what one field needs of it here is 4 to 12.
#pragma once

#include <array>
#include <functional>

#include "types/column.h"
#include "types/frame_list.h"

namespace tq {

// The rows of an array that a kernel works on at once.
constexpr size_t kDigestLanes = FrameList::kSlack;

// Where the IP and transport headers are. Places count from the frames' base, and kPacketSlack bytes can be read at
// each.
struct HeaderPlaces {
  Layers* layers = nullptr;
  uint32_t* kinds = nullptr;  // Layers::flags, and Layers::proto above them
  int32_t* network = nullptr;
  int32_t* transport = nullptr;
  int32_t* end = nullptr;         // of what was captured of the IP packet
  int32_t* ip_lengths = nullptr;  // as ip_length() gives them

  // The first words of the transport header, as they lie in memory. Read them through Digest::transport_word().
  std::array<uint32_t*, 4> transport_words{};

  HeaderPlaces from(size_t begin) const {
    if (!layers) return {};
    HeaderPlaces part{layers + begin, kinds + begin,      network + begin, transport + begin,
                      end + begin,    ip_lengths + begin, transport_words};
    for (uint32_t*& words : part.transport_words) words += begin;
    return part;
  }
};

// A list of frames with the places of their headers. Its times and lengths are always there; the rest of the list only
// if it has headers, or its packets were left unwritten.
//
// It puts off two jobs until someone needs their result: writing the packets, and gathering the transport words. That
// changes nothing that a reader can see, so those methods are const, but a digest belongs to one thread until it has
// been completed.
class Digest : public FrameList {
 public:
  Digest() = default;
  // `unwritten`, if not null, is where the packets belong.
  Digest(const FrameList& frames, const HeaderPlaces& places, bool has_headers, Packet* unwritten)
      : FrameList(frames), places(places), has_headers(has_headers), unwritten_(unwritten) {}

  size_t padded_count() const { return round_up(count, kDigestLanes); }
  Digest part(size_t begin, size_t size) const {
    return {FrameList::part(begin, size), places.from(begin), has_headers, unwritten_ ? unwritten_ + begin : nullptr};
  }

  bool has_unwritten_packets() const { return unwritten_; }
  // Must be called before these rows' packets are read.
  void write_packets(Rows rows) const;

  // Does both jobs for all its rows, after which no method changes it.
  void complete() const;

  // Writes and returns the four bytes at `offset` from each place, as they lie in memory.
  const uint32_t* gather(const int32_t* at, size_t offset, uint32_t* words) const;
  // Reading the packets' bytes costs more than the rest of a field, so the words that hold several are read once.
  const uint32_t* transport_word(size_t index) const;
  // Calls `body` with a copy, which stores to other memory cannot change, so that its loops are vectorized.
  template <class Body>
  [[gnu::always_inline]] void with_local_copy(const Body& body) const {
    const Digest copy = *this;
    body(copy);
    if (gathered_ != copy.gathered_) gathered_ = copy.gathered_;
  }

  HeaderPlaces places;
  bool has_headers = false;  // if not, only the `layers` of the places hold, if it has any

 private:
  mutable Packet* unwritten_ = nullptr;  // null once all are written
  mutable size_t written_ = 0;
  mutable uint8_t gathered_ = 0;  // a bit for each array of the transport words that has been filled
};

// A function of a packet that can be computed from a digest too.
struct DigestField {
  // Writes the cells and null flags of all the digest's rows, and perhaps of a few more.
  std::function<void(const Digest& digest, void* cells, uint8_t* nulls)> compute;
  // Optional: the same for a few rows, which saves writing their packets.
  std::function<void(const Digest& digest, Rows rows, void* cells, uint8_t* nulls)> compute_rows;
  int64_t* FrameList::*array = nullptr;  // in place of both, if the cells are there already
  bool may_be_null = true;
  // If set, it reads only the list of frames, and can do so for these link types.
  std::function<bool(uint32_t link_type)> reads_frames_of;

  // Whether that is possible, and cheaper than computing so many rows from their packets.
  bool suits(const Digest& digest, size_t rows) const {
    constexpr size_t kRowsForOnePacket = 8;
    const bool has_list = digest.has_headers || digest.has_unwritten_packets();
    const bool is_possible =
        reads_frames_of ? has_list && reads_frames_of(digest.origin->link_type) : digest.has_headers;
    return array || (is_possible && rows * kRowsForOnePacket >= digest.count);
  }
};

}  // namespace tq
