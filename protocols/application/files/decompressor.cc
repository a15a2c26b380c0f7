#include "protocols/application/files/decompressor.h"

#include "base/c_allocator.h"
#include "base/error.h"

namespace tq {
namespace {

RunError decompressor_memory_error() { return RunError{"a compressed file needs more memory\nhint: raise --memory"}; }

}  // namespace

const SharedLibrary& libbrotli() {
  static const SharedLibrary library("libbrotlidec.so.1", 256 << 10);
  return library;
}

void allocate_in(Heap& heap, z_stream& stream) {
  stream.opaque = &heap;
  stream.zalloc = [](void* from, uInt count, uInt width) { return c_allocate(size_t{count} * width, from); };
  stream.zfree = [](void* from, void* block) { c_free(block, from); };
}

bool Decompressor::knows(std::string_view coding) {
  return coding == "gzip" || coding == "x-gzip" || coding == "deflate" || coding == "br";
}

Decompressor::Decompressor(std::string_view coding, Heap& heap) {
  allocate_in(heap, stream_);
  if (coding != "br") return;
  brotli_ = TQ_SYMBOL(libbrotli(), BrotliDecoderCreateInstance)(
      [](void* from, size_t size) { return c_allocate(size, from); }, stream_.zfree, &heap);
  if (!brotli_) throw decompressor_memory_error();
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
    if (inflateInit2(&stream_, has_header ? MAX_WBITS + kEitherHeader : -MAX_WBITS) != Z_OK)
      throw decompressor_memory_error();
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
  if (status == Z_MEM_ERROR) throw decompressor_memory_error();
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
  const BrotliDecoderErrorCode code = TQ_SYMBOL(libbrotli(), BrotliDecoderGetErrorCode)(brotli_);
  if (code <= BROTLI_DECODER_ERROR_ALLOC_CONTEXT_MODES && code >= BROTLI_DECODER_ERROR_ALLOC_BLOCK_TYPE_TREES)
    throw decompressor_memory_error();
  state_ = result == BROTLI_DECODER_RESULT_SUCCESS ? State::Ended
           : result == BROTLI_DECODER_RESULT_ERROR ? State::Damaged
                                                   : State::Open;
  return plain.size() - room;
}

}  // namespace tq
