#include "base/output_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <zstd.h>

#include <atomic>
#include <climits>

namespace tq {
namespace {

constexpr size_t kFewOutputs = 32;
std::atomic<size_t> open_outputs = 0;

// A file without a name lasts only while it is open, so the soft limit on descriptors is raised once many are wanted.
bool has_descriptor_to_spare() {
  if (open_outputs < kFewOutputs) return true;
  static const size_t most = [] {
    constexpr size_t kLeftForInput = 192;
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    const rlimit raised{limit.rlim_max, limit.rlim_max};
    const size_t share = (setrlimit(RLIMIT_NOFILE, &raised) == 0 ? limit.rlim_max : limit.rlim_cur) / 8 * 7;
    return share - std::min(share, kLeftForInput);
  }();
  return open_outputs < most;
}

std::string folder_part(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }

std::string hidden_draft_name(const std::string& target) {
  static std::atomic<uint64_t> drafts = 0;
  return fmt::format("{}.tq-{}-{}.part", folder_part(target), getpid(), ++drafts);
}

std::string descriptor_path(const Descriptor& descriptor) { return fmt::format("/proc/self/fd/{}", descriptor.get()); }

// A name like /dev/stdout stands for a descriptor, even when that leads to a regular file.
bool names_descriptor(std::string_view path) {
  return path == "/dev/stdout" || path == "/dev/stderr" || path.starts_with("/dev/fd/") || path.starts_with("/proc/");
}

}  // namespace

OutputFile::OutputFile(std::string path, const OutputFileOptions& options)
    : ByteWriter(options.buffer_size),
      path_(std::move(path)),
      is_compressed_(path_.ends_with(".zst") && !options.is_verbatim),
      is_visible_(options.is_visible) {
  struct stat status {};
  if (path_ == "-") {
    path_ = "stdout";
    descriptor_ = Descriptor(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0));
  } else if (names_descriptor(path_) || (stat(path_.c_str(), &status) == 0 && !S_ISREG(status.st_mode))) {
    descriptor_ = Descriptor(open(path_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  } else {
    const bool exists = S_ISREG(status.st_mode);
    if (exists && access(path_.c_str(), W_OK) != 0) throw file_error(path_, "write");
    char resolved[PATH_MAX];
    target_ = exists && realpath(path_.c_str(), resolved) ? resolved : path_;
    create_draft(options.is_named);
    if (exists && descriptor_) fchmod(descriptor_.get(), status.st_mode & 0777);
  }
  if (!descriptor_) throw file_error(path_, "write");
  if (!draft_.empty() && open_outputs >= kFewOutputs) descriptor_ = Descriptor();
  if (descriptor_) ++open_outputs;
}

OutputFile::~OutputFile() {
  if (descriptor_) --open_outputs;
  if (!draft_.empty() && (!is_visible_ || is_empty_)) unlink(draft_.c_str());
}

void OutputFile::create_draft(bool is_named) {
  // A file without a name leaves nothing behind, even after a kill.
  if (!is_visible_ && !is_named && has_descriptor_to_spare()) {
    descriptor_ = Descriptor(open((folder_part(target_) + ".").c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666));
    if (descriptor_ && access(descriptor_path(descriptor_).c_str(), F_OK) == 0) return;
  }
  for (int attempt = 0; attempt == 0 || (!descriptor_ && errno == EEXIST); ++attempt) {
    draft_ = !is_visible_ ? hidden_draft_name(target_)
             : attempt    ? fmt::format("{}.{}.part", target_, attempt)
                          : target_ + ".part";
    descriptor_ = Descriptor(open(draft_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666));
  }
}

void OutputFile::deliver(std::string_view bytes) {
  is_empty_ = false;
  if (!is_abandoned_) write_all(is_compressed_ ? compress_frame(bytes) : bytes);
}

void OutputFile::write_all(std::string_view bytes) {
  const Descriptor reopened(descriptor_ ? -1 : open(draft_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC | O_NOFOLLOW));
  if (!descriptor_ && !reopened) throw file_error(path_, "write");
  const int fd = descriptor_ ? descriptor_.get() : reopened.get();
  while (!bytes.empty() && !is_abandoned_) {
    const ssize_t count = write(fd, bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(count);
    } else if (errno == EPIPE) {
      is_abandoned_ = true;
    } else if (errno == EAGAIN) {
      pollfd wait{fd, POLLOUT};
      poll(&wait, 1, -1);
    } else if (errno != EINTR) {
      throw file_error(path_, "write");
    }
  }
}

void OutputFile::complete() {
  release();
  if (is_empty_ && is_compressed_) deliver({});
  // A network file system reports a failed write when a descriptor is closed.
  if (descriptor_ && !target_.empty()) {
    const int copy = dup(descriptor_.get());
    if (copy >= 0 && close(copy) != 0) throw file_error(path_, "write");
  }
}

bool OutputFile::overwrite(size_t offset, std::string_view bytes) {
  if (target_.empty() || is_compressed_) return false;
  flush();
  const Descriptor reopened(descriptor_ ? -1 : open(draft_.c_str(), O_WRONLY | O_CLOEXEC | O_NOFOLLOW));
  const int fd = descriptor_ ? descriptor_.get() : reopened.get();
  if (pwrite(fd, bytes.data(), bytes.size(), static_cast<off_t>(offset)) != std::ssize(bytes))
    throw file_error(path_, "write");
  return true;
}

OutputFile::Draft OutputFile::detach() {
  complete();
  return {std::exchange(draft_, {}), std::exchange(target_, {})};
}

void OutputFile::commit() {
  complete();
  if (target_.empty()) return;
  // A link cannot replace a file, so then it takes another name first.
  for (std::string name = target_; draft_.empty(); name = hidden_draft_name(target_)) {
    if (linkat(AT_FDCWD, descriptor_path(descriptor_).c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0) {
      draft_ = name;
    } else if (errno != EEXIST) {
      throw file_error(path_, "write");
    }
  }
  if (draft_ != target_ && rename(draft_.c_str(), target_.c_str()) != 0) throw file_error(path_, "write");
  draft_.clear();
  target_.clear();
}

void make_parent_folders(const std::string& path) {
  if (access(folder_part(path).c_str(), F_OK) == 0) return;
  for (size_t slash = path.find('/', 1); slash != std::string::npos; slash = path.find('/', slash + 1)) {
    const std::string folder = path.substr(0, slash);
    if (access(folder.c_str(), F_OK) != 0 && mkdir(folder.c_str(), 0777) != 0 && errno != EEXIST) {
      throw file_error(folder, "create the folder");
    }
  }
}

std::string_view compress_frame(std::string_view bytes, int level) {
  thread_local const std::unique_ptr<ZSTD_CCtx, size_t (*)(ZSTD_CCtx*)> context(ZSTD_createCCtx(), ZSTD_freeCCtx);
  thread_local std::string frame;
  if (!context) throw std::bad_alloc();
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, level);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
  frame.resize(std::max(frame.size(), ZSTD_compressBound(bytes.size())));
  const size_t size = ZSTD_compress2(context.get(), frame.data(), frame.size(), bytes.data(), bytes.size());
  if (ZSTD_isError(size)) throw RunError(fmt::format("cannot compress: {}", ZSTD_getErrorName(size)));
  return {frame.data(), size};
}

}  // namespace tq
