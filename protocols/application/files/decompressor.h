// Undoes HTTP's gzip, deflate and br as the bytes come, with zlib and Brotli's own library.
#pragma once

#include <brotli/decode.h>
#include <zlib.h>

#include <functional>
#include <span>

#include "base/bytes.h"
#include "base/heap.h"
#include "base/shared_library.h"

namespace tq {

const SharedLibrary& libbrotli();
// Call it before the stream is started. zlib then gives Z_MEM_ERROR when the heap has no more.
void allocate_in(Heap& heap, z_stream& stream);

class Decompressor {
 public:
  enum class State : uint8_t { Open, Ended, Damaged, Capped };
  using Taker = std::function<void(Bytes)>;

  // Each takes the name of a content coding, in lower case.
  static bool knows(std::string_view coding);
  Decompressor(std::string_view coding, Heap& heap);
  Decompressor(const Decompressor&) = delete;
  Decompressor& operator=(const Decompressor&) = delete;
  ~Decompressor();

  void add(Bytes bytes, const Taker& take);
  State state() const { return state_; }

 private:
  // It gives at most so many bytes, and so many more for each that it is given.
  static constexpr uint64_t kFreeBytes = 64 << 20;
  static constexpr uint64_t kLargestRatio = 100;

  void decode(Bytes bytes, const Taker& take);
  // Each takes what it has read off `bytes`, and returns how much it wrote to `plain`.
  size_t step_zlib(Bytes& bytes, std::span<uint8_t> plain);
  size_t step_brotli(Bytes& bytes, std::span<uint8_t> plain);

  z_stream stream_{};
  BrotliDecoderState* brotli_ = nullptr;
  uint64_t allowed_ = kFreeBytes;
  uint8_t start_[2] = {};
  uint8_t start_size_ = 0;
  State state_ = State::Open;
};

}  // namespace tq
