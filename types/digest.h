// What most queries read of a run of packets, as flat arrays by row, so that a field can be computed for a whole batch
// with vector instructions. A packet is 48 bytes; what one field needs of it here is 4 to 12.
#pragma once

#include <array>
#include <functional>

#include "base/raw_array.h"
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

  // The first words of the transport header, as they lie in memory; see Digest::gathered.
  std::array<uint32_t*, 4> transport_words{};

  HeaderPlaces from(size_t begin) const {
    if (!layers) return {};
    HeaderPlaces part{layers + begin, kinds + begin,      network + begin, transport + begin,
                      end + begin,    ip_lengths + begin, transport_words};
    for (uint32_t*& words : part.transport_words) words += begin;
    return part;
  }
};

// Its times and lengths are always there. The rest is there only if it has headers, or packets that are unwritten.
struct Digest : FrameList, HeaderPlaces {
  // Where the packets belong, for as long as only some of them have been written.
  mutable Packet* unwritten = nullptr;
  mutable size_t written = 0;
  bool has_headers = false;
  mutable uint8_t gathered = 0;  // a bit for each array of `transport_words` that has been filled

  size_t padded_count() const { return round_up(count, kDigestLanes); }
  Digest part(size_t begin, size_t size) const {
    return {FrameList::part(begin, size), from(begin), unwritten ? unwritten + begin : nullptr, 0, has_headers};
  }
  // Writes and returns the four bytes at `offset` from each place, as they lie in memory.
  const uint32_t* gather(const int32_t* places, size_t offset, uint32_t* words) const;
  // Reading the packets' bytes costs more than the rest of a field, so the words that hold several are read once.
  const uint32_t* transport_word(size_t index) const;
  // Must be called before these rows' packets are read.
  void write_packets(Rows rows) const;
};

// A function of a packet that can be computed from a digest too.
struct DigestField {
  // Writes the cells and null flags of all the digest's rows, and perhaps of a few more.
  std::function<void(const Digest& digest, void* cells, uint8_t* nulls)> compute;
  // Optional: the same for a few rows, which saves writing their packets.
  std::function<void(const Digest& digest, Rows rows, void* cells, uint8_t* nulls)> compute_rows;
  int64_t* FrameList::*array = nullptr;  // in place of both, if the cells are there already
  bool may_be_null = true;

  // Whether that is possible, and cheaper than computing so many rows from their packets.
  bool suits(const Digest& digest, size_t rows) const {
    constexpr size_t kRowsForOnePacket = 8;
    return array || (digest.has_headers && rows * kRowsForOnePacket >= digest.count);
  }
};

// Makes digests, and owns their arrays.
class Digester {
 public:
  // If `list` is not null, it stands for the packets, which are yet to be written. If `decodes`, the work of
  // decode_layers() is done too. The result is valid until the next call.
  Digest digest(std::span<Packet> packets, const FrameList* list, bool decodes);

 private:
  Digest with_own_arrays(size_t count);

  size_t capacity_ = 0;
  RawArray<int64_t> times_;
  RawArray<int64_t> lengths_;
  RawArray<Layers> layers_;
  RawArray<int32_t> words_;
};

}  // namespace tq
