#include "capture/bytes/input_file.h"

#include <fcntl.h>
#include <poll.h>

#include <algorithm>

#include "base/bytes.h"

namespace tq {
namespace {

constexpr int kMostKeptOpen = 32;
constexpr int kPipeCapacity = 1 << 20;
std::atomic<int> open_input_files = 0;

}  // namespace

InputFile::InputFile(const std::string& path, Report& report, const StopSignal& stop, PeekedStream* peeked)
    : name_(path == "-" ? "stdin" : path),
      report_(report),
      stop_(stop),
      // Without O_NONBLOCK, opening a FIFO waits for its writer, and cannot be stopped.
      descriptor_(peeked && peeked->descriptor ? peeked->descriptor.release()
                  : path == "-"                ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                               : open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  if (!descriptor_ || fstat(descriptor_.get(), &status_) != 0) throw file_error(name_, "open");
  is_stream_ = !S_ISREG(status_.st_mode) || status_.st_size == 0 || lseek(descriptor_.get(), 0, SEEK_CUR) != 0;
  if (peeked) peeked_ = std::exchange(peeked->bytes, {});
  if (is_stream_) {
    abandoned_ = std::make_unique<StopSignal>();
    fcntl(descriptor_.get(), F_SETPIPE_SZ, kPipeCapacity);
  } else if (open_input_files >= kMostKeptOpen && path != "-") {
    descriptor_ = Descriptor();
  } else {
    posix_fadvise(descriptor_.get(), 0, 0, POSIX_FADV_SEQUENTIAL);
  }
  if (descriptor_) ++open_input_files;
}

InputFile::~InputFile() {
  if (descriptor_) --open_input_files;
}

Descriptor InputFile::reopen() const {
  Descriptor descriptor(open(name_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status {};
  if (!descriptor || fstat(descriptor.get(), &status) != 0) throw file_error(name_, "open");
  if (status.st_ino != status_.st_ino) throw RunError(name_ + ": was replaced while it was being read");
  return descriptor;
}

size_t InputFile::read_at(uint64_t offset, uint8_t* to, size_t size) const {
  const Descriptor reopened = descriptor_ ? Descriptor() : reopen();
  const int fd = descriptor_ ? descriptor_.get() : reopened.get();
  size_t done = 0;
  while (done < size) {
    const ssize_t count = pread(fd, to + done, size - done, static_cast<off_t>(offset + done));
    if (count == 0) break;
    if (count < 0 && errno != EINTR) throw file_error(name_, "read");
    done += std::max<ssize_t>(count, 0);
  }
  return done;
}

std::string InputFile::read_at(uint64_t offset, size_t size) const {
  std::string bytes(size, '\0');
  bytes.resize(read_at(offset, reinterpret_cast<uint8_t*>(bytes.data()), size));
  return bytes;
}

size_t InputFile::read_stream(uint8_t* to, size_t size) {
  while (true) {
    pollfd waits[] = {{descriptor_.get(), POLLIN}, {stop_.descriptor(), POLLIN}, {abandoned_->descriptor(), POLLIN}};
    if (poll(waits, std::size(waits), -1) < 0 && errno != EINTR) throw file_error(name_, "read");
    if (waits[1].revents || waits[2].revents) return 0;
    if (!waits[0].revents) continue;
    const ssize_t count = ::read(descriptor_.get(), to, size);
    if (count >= 0) return count;
    if (errno != EINTR && errno != EAGAIN) throw file_error(name_, "read");
  }
}

std::string_view InputFile::peek(size_t size) {
  if (!is_stream_) return peeked_ = read_at(0, size);
  for (size_t count = 1; count > 0 && peeked_.size() < size;) {
    uint8_t bytes[4096];
    count = read_stream(bytes, std::min(sizeof bytes, size - peeked_.size()));
    peeked_ += Bytes{bytes, count}.text();
  }
  return peeked_;
}

std::string_view InputFile::peek_more(size_t size) {
  const size_t before = peeked_.size();
  peeked_.resize(before + size);
  auto* room = reinterpret_cast<uint8_t*>(peeked_.data()) + before;
  peeked_.resize(before + (is_stream_ ? read_stream(room, size) : read_at(before, room, size)));
  return peeked_;
}

PeekedStream InputFile::release() {
  --open_input_files;
  return {std::move(descriptor_), std::move(peeked_)};
}

size_t InputFile::read(uint8_t* to, size_t size) {
  size_t count = 0;
  if (!is_stream_) {
    count = read_at(position_, to, size);
  } else {
    if (position_ < peeked_.size()) count = peeked_.copy(reinterpret_cast<char*>(to), size, position_);
    if (count == 0 || (count < size && !would_wait())) count += read_stream(to + count, size - count);
  }
  position_ += count;
  report_.bytes_read += count;
  return count;
}

bool InputFile::would_wait(int milliseconds) const {
  pollfd wait{descriptor_.get(), POLLIN};
  return is_stream_ && poll(&wait, 1, milliseconds) == 0;
}

void InputFile::abandon() {
  if (abandoned_) abandoned_->raise();
}

}  // namespace tq
