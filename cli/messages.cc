#include "cli/messages.h"

#include <fmt/core.h>

#include <cstdio>
#include <mutex>
#include <utility>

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
  for (const char c : text) {
    const bool is_control = (c >= 0 && c < ' ' && c != '\n' && c != '\t') || c == 0x7f;
    safe += is_control ? fmt::format("\\x{:02x}", static_cast<int>(c)) : std::string(1, c);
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
