#include "protocols/application/files/decompressor.h"

namespace tq {
namespace {

// The libraries do not say how large a block is that they free, so its size goes before it.
constexpr size_t kBlockPrefix = 16;

void* take_sized_block(void* heap, size_t size) {
  auto* block = static_cast<uint8_t*>(static_cast<Heap*>(heap)->take(kBlockPrefix + size));
  store(block, kBlockPrefix + size);
  return block + kBlockPrefix;
}

void give_back_sized_block(void* heap, void* address) {
  if (!address) return;
  uint8_t* block = static_cast<uint8_t*>(address) - kBlockPrefix;
  static_cast<Heap*>(heap)->give_back(block, load<size_t>(block));
}

}  // namespace

const SharedLibrary& libbrotli() {
  static const SharedLibrary library("libbrotlidec.so.1");
  return library;
}

bool Decompressor::knows(std::string_view coding) {
  return coding == "gzip" || coding == "x-gzip" || coding == "deflate" || coding == "br";
}

Decompressor::Decompressor(std::string_view coding, Heap& heap) {
  if (coding == "br")
    brotli_ = TQ_SYMBOL(libbrotli(), BrotliDecoderCreateInstance)(take_sized_block, give_back_sized_block, &heap);
  stream_.opaque = &heap;
  stream_.zalloc = [](void* from, uInt count, uInt width) { return take_sized_block(from, size_t{count} * width); };
  stream_.zfree = give_back_sized_block;
}

Decompressor::~Decompressor() {
  if (brotli_) TQ_SYMBOL(libbrotli(), BrotliDecoderDestroyInstance)(brotli_);
  inflateEnd(&stream_);
}

void Decompressor::add(Bytes bytes, const Taker& take) {
  for (; !brotli_ && start_size_ < 2 && !bytes.empty(); bytes = bytes.from(1)) {
    start_[start_size_++] = bytes[0];
    if (start_size_ < 2) continue;
    // Many servers send deflate without zlib's header.
    constexpr int kEitherHeader = 32;
    const uint16_t header = load_be16(start_);
    const bool has_header = header == 0x1f8b || ((header & 0x8f00) == 0x0800 && header % 31 == 0);
    if (inflateInit2(&stream_, has_header ? MAX_WBITS + kEitherHeader : -MAX_WBITS) != Z_OK) state_ = State::Damaged;
    decode({start_, 2}, take);
  }
  if (!bytes.empty()) decode(bytes, take);
}

void Decompressor::decode(Bytes bytes, const Taker& take) {
  uint8_t plain[32 << 10];
  allowed_ += kLargestRatio * bytes.size;
  for (size_t size = 0; !bytes.empty() || size == sizeof plain;) {
    // One gzip member may follow another.
    if (state_ == State::Ended && start_[0] == 0x1f && bytes.text().starts_with('\x1f') &&
        inflateReset(&stream_) == Z_OK)
      state_ = State::Open;
    if (state_ != State::Open) return;
    size = brotli_ ? step_brotli(bytes, plain) : step_zlib(bytes, plain);
    if (size > allowed_) state_ = State::Capped;
    const Bytes kept = Bytes{plain, size}.first(allowed_);
    allowed_ -= kept.size;
    if (!kept.empty()) take(kept);
  }
}

size_t Decompressor::step_zlib(Bytes& bytes, std::span<uint8_t> plain) {
  stream_.next_in = const_cast<uint8_t*>(bytes.data);
  stream_.avail_in = static_cast<uInt>(bytes.size);
  stream_.next_out = plain.data();
  stream_.avail_out = static_cast<uInt>(plain.size());
  const int status = inflate(&stream_, Z_NO_FLUSH);
  state_ = status == Z_STREAM_END                    ? State::Ended
           : status == Z_OK || status == Z_BUF_ERROR ? State::Open
                                                     : State::Damaged;
  bytes = bytes.from(bytes.size - stream_.avail_in);
  return plain.size() - stream_.avail_out;
}

size_t Decompressor::step_brotli(Bytes& bytes, std::span<uint8_t> plain) {
  size_t room = plain.size();
  uint8_t* next = plain.data();
  const BrotliDecoderResult result =
      TQ_SYMBOL(libbrotli(), BrotliDecoderDecompressStream)(brotli_, &bytes.size, &bytes.data, &room, &next, nullptr);
  state_ = result == BROTLI_DECODER_RESULT_SUCCESS ? State::Ended
           : result == BROTLI_DECODER_RESULT_ERROR ? State::Damaged
                                                   : State::Open;
  return plain.size() - room;
}

}  // namespace tq
