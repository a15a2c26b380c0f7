// The stored bytes of one input: a regular file, read at any offset, or a stream such as a pipe, read once.
#pragma once

#include <sys/stat.h>

#include <memory>
#include <string>

#include "base/descriptor.h"
#include "base/report.h"
#include "capture/input_paths.h"
#include "capture/stop_signal.h"

namespace tq {

class InputFile {
 public:
  // "-" is stdin. Throws RunError.
  InputFile(const std::string& path, Report& report, const StopSignal& stop, PeekedStream* peeked = nullptr);
  InputFile(const InputFile&) = delete;
  ~InputFile();

  // For messages.
  const std::string& name() const { return name_; }
  bool is_stream() const { return is_stream_; }
  uint64_t size() const { return status_.st_size; }
  int64_t modified() const { return status_.st_mtim.tv_sec * 1'000'000'000 + status_.st_mtim.tv_nsec; }

  // Not for streams. Short only at the end of the file. Thread-safe.
  size_t read_at(uint64_t offset, uint8_t* to, size_t size) const;
  std::string read_at(uint64_t offset, size_t size) const;

  // The first bytes, which read() still gives.
  std::string_view peek(size_t size);
  // The same with up to `size` more than before: at least one more, unless the input has ended.
  std::string_view peek_more(size_t size);
  // For another InputFile to go on with, once this one has only peeked.
  PeekedStream release();
  // The next bytes: at least one, unless the input has ended or the run is stopped.
  size_t read(uint8_t* to, size_t size);
  // Whether read() would wait for a writer.
  bool would_wait(int milliseconds = 0) const;
  // Ends a read() that waits in another thread, and all later ones.
  void abandon();

 private:
  Descriptor reopen() const;
  size_t read_stream(uint8_t* to, size_t size);

  std::string name_;
  Report& report_;
  const StopSignal& stop_;
  Descriptor descriptor_;  // none if too many are open: the file is then opened for each read
  std::unique_ptr<StopSignal> abandoned_;
  struct stat status_ {};
  bool is_stream_ = false;
  std::string peeked_;
  uint64_t position_ = 0;
};

}  // namespace tq
