#include "base/pager.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <csignal>
#include <vector>

#include "base/bytes.h"
#include "base/spill_file.h"

namespace tq {
namespace {

constexpr size_t kSmallestSegment = 16 << 20;
// Each open page can split a mapping in three, and a process may have some 65,000 mappings.
constexpr size_t kMostOpenPages = 8192;
constexpr size_t kFewestOpenPages = 64;

const size_t kPageSize = static_cast<size_t>(sysconf(_SC_PAGESIZE));

// Guards every pager. A fault handler may take it, since no thread touches paged memory while it holds it.
std::mutex pagers_mutex;
std::vector<Pager*> pagers;

}  // namespace

struct FaultHandler {
  static inline struct sigaction previous {};

  static void handle(int signal, siginfo_t* info, void* context) {
    const int error = errno;
    const bool is_paged = info->si_code == SEGV_ACCERR && Pager::open_page(info->si_addr);
    errno = error;
    if (is_paged) return;
    if (previous.sa_flags & SA_SIGINFO) return previous.sa_sigaction(signal, info, context);
    sigaction(SIGSEGV, &previous, nullptr);
    raise(signal);
  }

  static void install() {
    struct sigaction action {};
    action.sa_sigaction = handle;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    sigaction(SIGSEGV, &action, &previous);
  }

  // A handler that was installed later stays.
  static void remove() {
    struct sigaction current {};
    sigaction(SIGSEGV, nullptr, &current);
    if (current.sa_sigaction == handle) sigaction(SIGSEGV, &previous, nullptr);
  }
};

Pager::Pager(std::string folder, size_t resident_bytes)
    : folder_(std::move(folder)),
      most_open_(std::clamp(resident_bytes / kPageSize, kFewestOpenPages, kMostOpenPages)),
      file_(create_temporary_file(folder_)) {
  const std::lock_guard lock(pagers_mutex);
  pagers.push_back(this);
  if (pagers.size() == 1) FaultHandler::install();
}

Pager::~Pager() {
  const std::lock_guard lock(pagers_mutex);
  for (const auto& [start, segment] : segments_) munmap(start, segment.size);
  std::erase(pagers, this);
  if (pagers.empty()) FaultHandler::remove();
}

uint64_t Pager::faults() const {
  const std::lock_guard lock(pagers_mutex);
  return faults_;
}

void Pager::add_segment(size_t size) {
  size = std::max({size, kSmallestSegment, round_up(file_size_ / 2, kPageSize)});
  void* mapping = mmap(nullptr, size, PROT_NONE, MAP_SHARED, file_.get(), static_cast<off_t>(file_size_));
  if (mapping == MAP_FAILED) throw temporary_file_error("map", folder_, std::strerror(errno));
  madvise(mapping, size, MADV_RANDOM);
  auto* start = static_cast<uint8_t*>(mapping);
  segments_[start] = {size, std::exchange(file_size_, file_size_ + size)};
  free_.emplace(size, start);
}

size_t Pager::offset_of(uint8_t* address) const {
  const auto& [start, segment] = *std::prev(segments_.upper_bound(address));
  return segment.offset + (address - start);
}

void* Pager::allocate(size_t size) {
  const std::lock_guard lock(pagers_mutex);
  size = round_up(size, kPageSize);
  if (free_.lower_bound(size) == free_.end()) add_segment(size);
  const auto found = free_.lower_bound(size);
  const auto [space, block] = *found;
  if (const int error = posix_fallocate(file_.get(), static_cast<off_t>(offset_of(block)), static_cast<off_t>(size))) {
    throw temporary_file_error("write", folder_, std::strerror(error));
  }
  free_.erase(found);
  if (space > size) free_.emplace(space - size, block + size);
  return block;
}

// A block is used again only if the file system can make it zeros.
void Pager::release(void* block, size_t size) {
  const std::lock_guard lock(pagers_mutex);
  size = round_up(size, kPageSize);
  auto* start = static_cast<uint8_t*>(block);
  const auto offset = static_cast<off_t>(offset_of(start));
  if (fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, static_cast<off_t>(size)) == 0) {
    free_.emplace(size, start);
  }
}

void Pager::close_pages() {
  for (const auto& [start, segment] : segments_) {
    mprotect(start, segment.size, PROT_NONE);
    madvise(start, segment.size, MADV_DONTNEED);
  }
  open_ = 0;
}

bool Pager::open_page(void* address) {
  auto* page = static_cast<uint8_t*>(address) - reinterpret_cast<uintptr_t>(address) % kPageSize;
  const auto open = [page] { return mprotect(page, kPageSize, PROT_READ | PROT_WRITE) == 0; };
  const std::lock_guard lock(pagers_mutex);
  for (Pager* pager : pagers) {
    const auto after = pager->segments_.upper_bound(page);
    if (after == pager->segments_.begin() || page >= std::prev(after)->first + std::prev(after)->second.size) continue;
    ++pager->faults_;
    if (++pager->open_ <= pager->most_open_ && open()) return true;
    pager->close_pages();
    ++pager->open_;
    return open();
  }
  return false;
}

}  // namespace tq
