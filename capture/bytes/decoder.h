// The decompression libraries, behind one interface.
#pragma once

#include <memory>
#include <span>

#include "base/bytes.h"

namespace tq {

class Decoder {
 public:
  Decoder() = default;
  Decoder(const Decoder&) = delete;
  virtual ~Decoder() = default;

  // Moves the fronts of `input` and `room` past what it read and wrote. Returns whether a member ended, after which
  // it is ready for another. Throws DamageError with the library's reason.
  virtual bool decode(Bytes& input, std::span<uint8_t>& room) = 0;
  // The bytes that it has allocated.
  virtual size_t memory() const = 0;
};

struct Compression {
  std::string_view name;
  std::unique_ptr<Decoder> (*make_decoder)();
};

constexpr size_t kCompressionMagicSize = 6;
// The compression of a file that starts so, or null.
const Compression* find_compression(std::string_view start);
// The whole size of the skippable frame of zstd or lz4 that starts so; 0 if none does.
size_t skippable_frame_size(std::string_view start);

}  // namespace tq
