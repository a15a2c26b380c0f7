// Makes the digests of chunks of packets.
#pragma once

#include "base/raw_array.h"
#include "types/digest.h"

namespace tq {

// It owns the arrays of the digests that it makes.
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
