#include "protocols/application/files/inflater.h"

namespace tq {

Inflater::Inflater(Heap& heap) {
  // zlib does not say how large a block is that it frees, so its size goes before it.
  constexpr size_t kPrefix = 16;
  stream_.opaque = &heap;
  stream_.zalloc = [](void* from, uInt count, uInt width) -> void* {
    const size_t size = kPrefix + size_t{count} * width;
    auto* block = static_cast<uint8_t*>(static_cast<Heap*>(from)->take(size));
    store(block, size);
    return block + kPrefix;
  };
  stream_.zfree = [](void* from, void* address) {
    uint8_t* block = static_cast<uint8_t*>(address) - kPrefix;
    static_cast<Heap*>(from)->give_back(block, load<size_t>(block));
  };
}

Inflater::~Inflater() { inflateEnd(&stream_); }

void Inflater::add(Bytes bytes, const std::function<void(Bytes)>& take) {
  for (; start_size_ < 2 && !bytes.empty(); bytes = bytes.from(1)) {
    start_[start_size_++] = bytes[0];
    if (start_size_ < 2) continue;
    // Many servers send deflate without zlib's header.
    constexpr int kEitherHeader = 32;
    const uint16_t header = load_be16(start_);
    const bool has_header = header == 0x1f8b || ((header & 0x8f00) == 0x0800 && header % 31 == 0);
    if (inflateInit2(&stream_, has_header ? MAX_WBITS + kEitherHeader : -MAX_WBITS) != Z_OK) state_ = State::Damaged;
    inflate_all({start_, 2}, take);
  }
  if (!bytes.empty()) inflate_all(bytes, take);
}

void Inflater::inflate_all(Bytes bytes, const std::function<void(Bytes)>& take) {
  uint8_t plain[32 << 10];
  allowed_ += kLargestRatio * bytes.size;
  stream_.next_in = const_cast<uint8_t*>(bytes.data);
  stream_.avail_in = static_cast<uInt>(bytes.size);
  do {
    // One gzip member may follow another.
    if (state_ == State::Ended && start_[0] == 0x1f && stream_.avail_in && *stream_.next_in == 0x1f &&
        inflateReset(&stream_) == Z_OK) {
      state_ = State::Open;
    }
    if (state_ != State::Open) return;
    stream_.next_out = plain;
    stream_.avail_out = sizeof plain;
    const int status = inflate(&stream_, Z_NO_FLUSH);
    const size_t size = sizeof plain - stream_.avail_out;
    state_ = size > allowed_                           ? State::Capped
             : status == Z_STREAM_END                  ? State::Ended
             : status == Z_OK || status == Z_BUF_ERROR ? State::Open
                                                       : State::Damaged;
    const Bytes kept = Bytes{plain, size}.first(allowed_);
    allowed_ -= kept.size;
    if (!kept.empty()) take(kept);
  } while (stream_.avail_in > 0 || stream_.avail_out == 0);
}

}  // namespace tq
