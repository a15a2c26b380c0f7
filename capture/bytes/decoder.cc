#include "capture/bytes/decoder.h"

#define ZLIB_CONST
#include <bzlib.h>
#include <lz4frame.h>
#include <lzma.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "capture/bytes/blocks.h"

namespace tq {
namespace {

class ZstdDecoder final : public Decoder {
 public:
  ZstdDecoder() {
    if (!context_) throw std::bad_alloc();
    ZSTD_DCtx_setParameter(context_, ZSTD_d_windowLogMax, ZSTD_dParam_getBounds(ZSTD_d_windowLogMax).upperBound);
  }
  ~ZstdDecoder() override { ZSTD_freeDCtx(context_); }

  bool decode(Bytes& input, std::span<uint8_t>& room) override {
    // A call that fails does not say what it wrote, so each call gets one compressed block: as much as zstd asked for.
    // Output that it holds back is fetched first.
    ZSTD_inBuffer in{input.data, is_holding_output_ ? 0 : std::min(input.size, wanted_), 0};
    ZSTD_outBuffer out{room.data(), room.size(), 0};
    const size_t result = ZSTD_decompressStream(context_, &out, &in);
    if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation) throw std::bad_alloc();
    if (ZSTD_isError(result)) throw DamageError(ZSTD_getErrorName(result));
    input = input.from(in.pos);
    room = room.subspan(out.pos);
    is_holding_output_ = room.empty() && result != 0;
    wanted_ = std::max<size_t>(result, 1);
    return result == 0;
  }
  size_t memory() const override { return ZSTD_sizeof_DCtx(context_); }

 private:
  ZSTD_DCtx* context_ = ZSTD_createDCtx();
  size_t wanted_ = 1;
  bool is_holding_output_ = false;
};

// zlib, liblzma and libbz2 describe their buffers alike.
template <class Stream, class Step>
auto step_stream(Stream& stream, Bytes& input, std::span<uint8_t>& room, Step step) {
  stream.next_in = reinterpret_cast<decltype(stream.next_in)>(const_cast<uint8_t*>(input.data));
  stream.avail_in = input.size;
  stream.next_out = reinterpret_cast<decltype(stream.next_out)>(room.data());
  stream.avail_out = room.size();
  const auto result = step();
  input = input.from(input.size - stream.avail_in);
  room = room.last(stream.avail_out);
  return result;
}

class GzipDecoder final : public Decoder {
 public:
  GzipDecoder() {
    constexpr int kGzipWrapper = 16;
    if (inflateInit2(&stream_, MAX_WBITS + kGzipWrapper) != Z_OK) throw std::bad_alloc();
  }
  ~GzipDecoder() override { inflateEnd(&stream_); }

  bool decode(Bytes& input, std::span<uint8_t>& room) override {
    const int result = step_stream(stream_, input, room, [this] { return inflate(&stream_, Z_NO_FLUSH); });
    if (result == Z_MEM_ERROR) throw std::bad_alloc();
    if (result == Z_OK || result == Z_BUF_ERROR) return false;
    if (result != Z_STREAM_END) throw DamageError(stream_.msg ? stream_.msg : "corrupt data");
    inflateReset(&stream_);
    return true;
  }
  size_t memory() const override { return 48 << 10; }

 private:
  z_stream stream_{};
};

class XzDecoder final : public Decoder {
 public:
  XzDecoder() { start(); }
  ~XzDecoder() override { lzma_end(&stream_); }

  bool decode(Bytes& input, std::span<uint8_t>& room) override {
    const lzma_ret result = step_stream(stream_, input, room, [this] { return lzma_code(&stream_, LZMA_RUN); });
    if (result == LZMA_MEM_ERROR) throw std::bad_alloc();
    if (result == LZMA_OK || result == LZMA_BUF_ERROR) return false;
    if (result != LZMA_STREAM_END) throw DamageError("corrupt data");
    start();
    return true;
  }
  size_t memory() const override { return lzma_memusage(&stream_); }

 private:
  void start() {
    if (lzma_stream_decoder(&stream_, UINT64_MAX, 0) != LZMA_OK) throw std::bad_alloc();
  }

  lzma_stream stream_{};
};

class Bzip2Decoder final : public Decoder {
 public:
  Bzip2Decoder() { start(); }
  ~Bzip2Decoder() override { BZ2_bzDecompressEnd(&stream_); }

  bool decode(Bytes& input, std::span<uint8_t>& room) override {
    const int result = step_stream(stream_, input, room, [this] { return BZ2_bzDecompress(&stream_); });
    if (result == BZ_MEM_ERROR) throw std::bad_alloc();
    if (result == BZ_OK) return false;
    if (result != BZ_STREAM_END) throw DamageError("corrupt data");
    BZ2_bzDecompressEnd(&stream_);
    start();
    return true;
  }
  size_t memory() const override { return 3700 << 10; }

 private:
  void start() {
    if (BZ2_bzDecompressInit(&stream_, 0, 0) != BZ_OK) throw std::bad_alloc();
  }

  bz_stream stream_{};
};

class Lz4Decoder final : public Decoder {
 public:
  Lz4Decoder() {
    if (LZ4F_isError(LZ4F_createDecompressionContext(&context_, LZ4F_VERSION))) throw std::bad_alloc();
  }
  ~Lz4Decoder() override { LZ4F_freeDecompressionContext(context_); }

  bool decode(Bytes& input, std::span<uint8_t>& room) override {
    // As with zstd, a failed call loses its output.
    size_t read = is_holding_output_ ? 0 : std::min(input.size, wanted_);
    size_t written = room.size();
    const size_t result = LZ4F_decompress(context_, room.data(), &written, input.data, &read, nullptr);
    if (LZ4F_isError(result)) {
      const std::string_view cause = LZ4F_getErrorName(result);
      if (cause == "ERROR_allocation_failed") throw std::bad_alloc();
      throw DamageError(std::string(cause));
    }
    input = input.from(read);
    room = room.subspan(written);
    is_holding_output_ = room.empty() && result != 0;
    wanted_ = std::max<size_t>(result, 1);
    largest_block_ = std::max(largest_block_, std::min(wanted_, kLargestBlock));
    return result == 0;
  }
  // A stored block, and what it expands to: at most 255 times as much.
  size_t memory() const override { return largest_block_ + std::min(kLargestBlock, largest_block_ * 255); }

 private:
  static constexpr size_t kLargestBlock = 4 << 20;

  LZ4F_dctx* context_ = nullptr;
  size_t wanted_ = 1;
  size_t largest_block_ = 0;
  bool is_holding_output_ = false;
};

template <class T>
std::unique_ptr<Decoder> make_decoder_of() {
  return std::make_unique<T>();
}

}  // namespace

size_t skippable_frame_size(std::string_view start) {
  if (start.size() < 8 || (load<uint32_t>(start.data()) & ZSTD_MAGIC_SKIPPABLE_MASK) != ZSTD_MAGIC_SKIPPABLE_START)
    return 0;
  return size_t{8} + load<uint32_t>(start.data() + 4);
}

const Compression* find_compression(std::string_view start) {
  using namespace std::string_view_literals;
  static constexpr Compression kZstd{"zstd", make_decoder_of<ZstdDecoder>};
  static constexpr Compression kGzip{"gzip", make_decoder_of<GzipDecoder>};
  static constexpr Compression kXz{"xz", make_decoder_of<XzDecoder>};
  static constexpr Compression kBzip2{"bzip2", make_decoder_of<Bzip2Decoder>};
  static constexpr Compression kLz4{"lz4", make_decoder_of<Lz4Decoder>};
  if (start.size() < 4) return nullptr;
  const auto magic = load<uint32_t>(start.data());
  if (magic == ZSTD_MAGICNUMBER || (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START) return &kZstd;
  if (magic == 0x184d2204) return &kLz4;
  if (start.starts_with("\x1f\x8b\x08")) return &kGzip;
  if (start.starts_with("\3757zXZ\0"sv)) return &kXz;
  if (start.starts_with("BZh") && start[3] >= '1' && start[3] <= '9') return &kBzip2;
  return nullptr;
}

}  // namespace tq
