#include "output/retention.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <fstream>
#include <sstream>

#include "base/hash.h"
#include "base/output_file.h"
#include "base/wall_clock.h"
#include "types/time_zone.h"

namespace tq {

std::optional<Retention::File> Retention::Ledger::look_at(const std::string& name) const {
  struct stat status {};
  const bool is_below = !name.starts_with('/') && ('/' + name).find("/../") == std::string::npos;
  if (!is_below || lstat((folder + name).c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return File{status.st_ino, static_cast<uint64_t>(status.st_size),
              status.st_mtim.tv_sec * kSecond + status.st_mtim.tv_nsec, name};
}

std::string Retention::line_of(const File& file) {
  return fmt::format("{} {} {} {}\n", file.inode, file.size, file.written, file.name);
}

std::function<void(const std::string& path)> Retention::follow(const std::string& pattern) {
  const std::string folder = pattern.substr(0, pattern.rfind('/', pattern.find('{')) + 1);
  const uint64_t hash = hash_bytes(Bytes::of(std::string_view(pattern).substr(folder.size())), 0);
  Ledger& ledger = ledgers_.emplace_back(Ledger{folder, fmt::format("{}.tq-made-{:016x}", folder, hash)});
  load(ledger);
  return [this, &ledger](const std::string& path) { note(ledger, path); };
}

void Retention::load(Ledger& ledger) {
  std::ifstream lines(ledger.path);
  for (std::string line; std::getline(lines, line);) {
    File file;
    std::istringstream words(line);
    words >> file.inode >> file.size >> file.written;
    if (std::getline(words.ignore(), file.name) && ledger.look_at(file.name) == file) {
      size_ += file.size;
      ledger.files.push_back(std::move(file));
    } else {
      ++ledger.stale_lines;
    }
  }
  if (ledger.stale_lines) rewrite(ledger);
}

void Retention::note(Ledger& ledger, const std::string& path) {
  const std::optional<File> file = ledger.look_at(path.substr(ledger.folder.size()));
  if (!file) return;
  size_ += file->size;
  ledger.files.push_back(*file);
  const std::string line = line_of(*file);
  const Descriptor out(open(ledger.path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0644));
  if (!out || write(out.get(), line.data(), line.size()) != std::ssize(line))
    report_.warn(fmt::format("{}; a later run will not delete {}", file_error(ledger.path, "write").what(), path));
}

// Files that someone has moved away take no room, so no other may be deleted on their account.
void Retention::forget_missing() {
  for (Ledger& ledger : ledgers_) {
    ledger.stale_lines += std::erase_if(ledger.files, [&](const File& file) {
      const bool is_missing = ledger.look_at(file.name) != file;
      if (is_missing) size_ -= file.size;
      return is_missing;
    });
  }
}

void Retention::enforce() {
  // Looking at every file may take no more than this part of the time.
  constexpr int64_t kPartForChecks = 100;
  const auto is_too_large = [this] { return limits_.size && size_ > *limits_.size; };
  if (const int64_t start = wall_clock_now(); is_too_large() && start >= next_check_) {
    forget_missing();
    next_check_ = start + (wall_clock_now() - start) * kPartForChecks;
  }
  while (!ledgers_.empty()) {
    const auto oldest_time = [](const Ledger& ledger) {
      return ledger.files.empty() ? INT64_MAX : ledger.files[0].written;
    };
    Ledger& oldest = *std::ranges::min_element(ledgers_, {}, oldest_time);
    const bool is_too_old = limits_.age && oldest_time(oldest) < wall_clock_now() - *limits_.age;
    if (!is_too_old && !is_too_large()) break;
    delete_oldest(oldest);
  }
  for (Ledger& ledger : ledgers_) {
    if (ledger.stale_lines > ledger.files.size()) rewrite(ledger);
  }
}

void Retention::delete_oldest(Ledger& ledger) {
  const File file = std::move(ledger.files.front());
  ledger.files.pop_front();
  ++ledger.stale_lines;
  size_ -= file.size;
  if (ledger.look_at(file.name) != file) return;
  std::string path = ledger.folder + file.name;
  if (unlink(path.c_str()) != 0) return report_.warn(file_error(path, "delete").what());
  // The folders that the pattern named for it go too, once they are empty.
  while (path.find('/', ledger.folder.size()) != std::string::npos) {
    path.resize(path.rfind('/'));
    if (rmdir(path.c_str()) != 0) break;
  }
}

void Retention::rewrite(Ledger& ledger) {
  ledger.stale_lines = 0;
  try {
    OutputFile out(ledger.path);
    for (const File& file : ledger.files) out.append(line_of(file));
    out.commit();
  } catch (const RunError& error) {
    report_.warn(error.what());
  }
}

}  // namespace tq
