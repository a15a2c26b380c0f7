#include "cli/messages.h"

#include <cstdio>
#include <mutex>
#include <utility>

#include "types/escape.h"

namespace tq::cli {
namespace {

constexpr const char* kEraseLine = "\r\x1b[K";
std::mutex stderr_mutex;
bool is_progress_shown = false;
bool has_progress_ended = false;

}  // namespace

void print_message(std::string_view text) {
  const std::lock_guard lock(stderr_mutex);
  std::string safe = std::exchange(is_progress_shown, false) ? kEraseLine : "";
  while (!text.empty()) {
    const size_t end = std::min(text.find_first_of("\n\t"), text.size());
    append_escaped(text.substr(0, end), safe);
    safe += text.substr(end, 1);
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  std::fputs(safe.c_str(), stderr);
}

void print_warning(const std::string& message) { print_message("tq: warning: " + message + '\n'); }

void show_progress(const std::string& line) {
  const std::lock_guard lock(stderr_mutex);
  is_progress_shown = !has_progress_ended;
  if (is_progress_shown) std::fputs((kEraseLine + line).c_str(), stderr);
}

void end_progress() {
  const std::lock_guard lock(stderr_mutex);
  has_progress_ended = true;
  if (std::exchange(is_progress_shown, false)) std::fputs(kEraseLine, stderr);
}

}  // namespace tq::cli
