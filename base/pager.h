// Memory that lives in a temporary file, of which only a fixed amount is resident at a time.
//
// It is the last resort for state that cannot be divided by key, such as one substream's moving window. The owner uses
// plain pointers. A page is closed until it is touched; a handler of SIGSEGV then opens it, and once too many are open
// it closes them all. So a touch can cost some microseconds, and such memory must never be passed to a system call.
// Faults at other addresses go to the handler that was there before. Thread-safe.
#pragma once

#include <map>
#include <mutex>
#include <string>

#include "base/descriptor.h"

namespace tq {

class Pager {
 public:
  // Throws RunError, as allocate() does, naming the folder and the cause.
  Pager(std::string folder, size_t resident_bytes);
  Pager(const Pager&) = delete;
  Pager& operator=(const Pager&) = delete;
  ~Pager();

  // Whole pages of zeros. Their place on the disk is taken now, so that writing to them cannot fail.
  void* allocate(size_t size);
  void release(void* block, size_t size);
  // How often a page has been opened.
  uint64_t faults() const;

 private:
  struct Segment {
    size_t size;
    size_t offset;  // in the file
  };

  static bool open_page(void* address);
  friend struct FaultHandler;
  void add_segment(size_t size);
  size_t offset_of(uint8_t* address) const;
  void close_pages();

  const std::string folder_;
  const size_t most_open_;
  const Descriptor file_;
  std::map<uint8_t*, Segment> segments_;
  std::multimap<size_t, uint8_t*> free_;  // by size
  size_t file_size_ = 0;
  size_t open_ = 0;
  uint64_t faults_ = 0;
};

}  // namespace tq
