#include "base/spill_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <lz4.h>
#include <unistd.h>

#include <cerrno>
#include <string>

#include "base/error.h"

namespace tq {
namespace {

// Spilling is on the critical path, so speed counts for more than size.
constexpr int kSpillAcceleration = 4;

// At least so many bytes for a compressed block, shared by a thread's files, of which there may be many.
char* stored_block(size_t size) {
  thread_local std::string stored;
  stored.resize(std::max(stored.size(), size));
  return stored.data();
}

}  // namespace

Descriptor create_temporary_file(const std::string& folder) {
  Descriptor file(open(folder.c_str(), O_TMPFILE | O_RDWR | O_EXCL | O_CLOEXEC, 0600));
  if (!file && (errno == EOPNOTSUPP || errno == EISDIR)) {
    std::string path = folder + "/tq-XXXXXX";
    file = Descriptor(mkostemp(path.data(), O_CLOEXEC));
    if (file) unlink(path.c_str());
  }
  if (!file) throw temporary_file_error("create", folder, std::strerror(errno));
  return file;
}

RunError temporary_file_error(std::string_view action, const std::string& folder, std::string_view cause) {
  return RunError{fmt::format(
      "cannot {} a temporary file in {}: {}\nhint: state outgrew --memory; raise that, or name another --temp-dir",
      action, folder, cause)};
}

void SpillFile::fail(std::string_view action, std::string_view cause) const {
  throw temporary_file_error(action, folder_, cause);
}

SpillFile::Block SpillFile::append(Bytes bytes, bool compresses) {
  if (!file_) file_ = create_temporary_file(folder_);
  if (bytes.size > LZ4_MAX_INPUT_SIZE) fail("write", "one value is too large");
  const char* stored = bytes.text().data();
  size_t stored_size = bytes.size;
  if (compresses && bytes.size) {
    // LZ4 gives 0 if it cannot save a byte.
    const int size = static_cast<int>(bytes.size);
    char* compressed = stored_block(size);
    if (const int count = LZ4_compress_fast(stored, compressed, size, size - 1, kSpillAcceleration)) {
      stored = compressed;
      stored_size = count;
    }
  }
  for (size_t done = 0; done < stored_size;) {
    const ssize_t count = pwrite(file_.get(), stored + done, stored_size - done, static_cast<off_t>(size_ + done));
    if (count < 0 && errno != EINTR) fail("write", std::strerror(errno));
    done += std::max<ssize_t>(count, 0);
  }
  const Block block{size_, static_cast<uint32_t>(stored_size), static_cast<uint32_t>(bytes.size)};
  size_ += stored_size;
  report_.spilled_bytes += stored_size;
  return block;
}

void SpillFile::read(const Block& block, std::string& out) {
  if (report_.is_abandoned) throw Interrupted();
  out.resize(block.size);
  const bool is_compressed = block.stored_size < block.size;
  char* stored = is_compressed ? stored_block(block.stored_size) : out.data();
  for (size_t done = 0; done < block.stored_size;) {
    const ssize_t count =
        pread(file_.get(), stored + done, block.stored_size - done, static_cast<off_t>(block.offset + done));
    if (count == 0) fail("read", "it is shorter than what was written");
    if (count < 0 && errno != EINTR) fail("read", std::strerror(errno));
    done += std::max<ssize_t>(count, 0);
  }
  if (!is_compressed) return;
  const int size =
      LZ4_decompress_safe(stored, out.data(), static_cast<int>(block.stored_size), static_cast<int>(block.size));
  if (size != static_cast<int>(block.size)) fail("read", "its contents are damaged");
}

}  // namespace tq
