#include "connections/tls/key_source.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/text_file.h"

namespace tq {

void TlsOutcomes::add(const void* reader, bool reads_all, TlsOutcome outcome, int64_t change) {
  const std::lock_guard lock(mutex_);
  by_reader_[{reader, reads_all}][static_cast<size_t>(outcome)] += change;
}

TlsOutcomes::Counts TlsOutcomes::counts() const {
  const std::lock_guard lock(mutex_);
  std::array<uint64_t, 5> best{};
  Counts chosen{};
  for (const auto& [reader, counts] : by_reader_) {
    const auto [decrypted, partial, no_key, failed] = counts;
    const decltype(best) rank{decrypted + partial + no_key + failed, reader.second, failed, no_key, partial};
    if (rank <= best) continue;
    best = rank;
    chosen = counts;
  }
  return chosen;
}

void KeySource::open(const std::string& key_log, size_t limit) {
  constexpr off_t kLargestHeld = 1 << 20;
  path = key_log;
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode) || (!may_grow && status.st_size <= kLargestHeld)) {
    text = read_text_file(path, limit);
    return;
  }
  file = Descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) throw file_error(path, "open");
}

}  // namespace tq
