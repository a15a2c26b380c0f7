#include "base/spill_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>
#include <zstd.h>

#include <cerrno>
#include <memory>

#include "base/error.h"

namespace tq {
namespace {

// Spilling is on the critical path, so speed counts for more than size.
constexpr int kSpillLevel = -3;

// Shared by a thread's files, of which there may be many.
struct SpillCodec {
  std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> compressor{ZSTD_createCCtx(), ZSTD_freeCCtx};
  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> decompressor{ZSTD_createDCtx(), ZSTD_freeDCtx};
  std::string stored;
};

SpillCodec& spill_codec() {
  thread_local SpillCodec codec;
  if (!codec.compressor || !codec.decompressor) throw std::bad_alloc();
  return codec;
}

int open_unnamed(const std::string& folder) {
  int descriptor = open(folder.c_str(), O_TMPFILE | O_RDWR | O_EXCL | O_CLOEXEC, 0600);
  if (descriptor >= 0 || (errno != EOPNOTSUPP && errno != EISDIR)) return descriptor;
  std::string path = folder + "/tq-XXXXXX";
  descriptor = mkostemp(path.data(), O_CLOEXEC);
  if (descriptor >= 0) unlink(path.c_str());
  return descriptor;
}

}  // namespace

SpillFile::~SpillFile() {
  if (descriptor_ >= 0) close(descriptor_);
}

void SpillFile::fail(std::string_view action, std::string_view cause) const {
  throw RunError(fmt::format(
      "cannot {} a temporary file in {}: {}\nhint: state outgrew --memory; raise that, or name another --temp-dir",
      action, folder_, cause));
}

SpillFile::Block SpillFile::append(Bytes bytes) {
  if (descriptor_ < 0) descriptor_ = open_unnamed(folder_);
  if (descriptor_ < 0) fail("create", std::strerror(errno));
  SpillCodec& codec = spill_codec();
  codec.stored.resize(std::max(codec.stored.size(), ZSTD_compressBound(bytes.size)));
  const size_t stored_size = ZSTD_compressCCtx(codec.compressor.get(), codec.stored.data(), codec.stored.size(),
                                               bytes.data, bytes.size, kSpillLevel);
  if (ZSTD_isError(stored_size)) fail("write", ZSTD_getErrorName(stored_size));
  for (size_t done = 0; done < stored_size;) {
    const ssize_t count =
        pwrite(descriptor_, &codec.stored[done], stored_size - done, static_cast<off_t>(size_ + done));
    if (count < 0 && errno != EINTR) fail("write", std::strerror(errno));
    done += std::max<ssize_t>(count, 0);
  }
  const Block block{size_, static_cast<uint32_t>(stored_size), static_cast<uint32_t>(bytes.size)};
  size_ += stored_size;
  report_.spilled_bytes += stored_size;
  return block;
}

void SpillFile::read(const Block& block, std::string& out) {
  SpillCodec& codec = spill_codec();
  codec.stored.resize(std::max<size_t>(codec.stored.size(), block.stored_size));
  for (size_t done = 0; done < block.stored_size;) {
    const ssize_t count =
        pread(descriptor_, &codec.stored[done], block.stored_size - done, static_cast<off_t>(block.offset + done));
    if (count == 0) fail("read", "it is shorter than what was written");
    if (count < 0 && errno != EINTR) fail("read", std::strerror(errno));
    done += std::max<ssize_t>(count, 0);
  }
  out.resize(block.size);
  const size_t size =
      ZSTD_decompressDCtx(codec.decompressor.get(), out.data(), out.size(), codec.stored.data(), block.stored_size);
  if (size != block.size) fail("read", "its contents are damaged");
}

}  // namespace tq
