#include "cli/watcher.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <csignal>

#include "cli/messages.h"

namespace tq::cli {
namespace {

// `timeout` and some shells send one signal twice: to the process, and to its group.
constexpr auto kSignalEcho = std::chrono::milliseconds(20);

sigset_t watched_signals(bool is_live) {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGTERM, SIGUSR1}) sigaddset(&signals, signal);
  if (is_live) sigaddset(&signals, SIGHUP);
  return signals;
}

[[noreturn]] void die_of(int signal) {
  const sigset_t signals = watched_signals(false);
  std::signal(signal, SIG_DFL);
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
  raise(signal);
  _exit(128 + signal);
}

size_t stderr_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 1 ? size.ws_col - 1 : 79;
}

}  // namespace

void hold_hangups() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGHUP);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

Watcher::Watcher(Run& run, bool shows_progress) : run_(run), shows_progress_(shows_progress) {
  const sigset_t signals = watched_signals(run.report().is_live);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  thread_ = std::thread([this] { watch(); });
}

Watcher::~Watcher() {
  is_done_ = true;
  pthread_kill(thread_.native_handle(), SIGUSR1);
  thread_.join();
  end_progress();
}

void Watcher::watch() {
  const sigset_t signals = watched_signals(run_.report().is_live);
  const timespec tick{0, 200'000'000};
  std::optional<std::chrono::steady_clock::time_point> cancelled_at;
  while (true) {
    const int signal = sigtimedwait(&signals, nullptr, shows_progress_ ? &tick : nullptr);
    const auto now = std::chrono::steady_clock::now();
    if (is_done_) return;
    if (signal == SIGUSR1) {
      print_message(run_.report().to_text());
    } else if (signal == SIGHUP) {
      run_.reload_tables();
    } else if (signal > 0 && !cancelled_at) {
      cancelled_at = now;
      run_.cancel();
    } else if (signal > 0 && now - *cancelled_at > kSignalEcho) {
      end_progress();
      die_of(signal);
    } else if (shows_progress_) {
      const RunReport report = run_.report();
      if (report.seconds >= 1) show_progress(report.to_progress(stderr_width()));
    }
  }
}

}  // namespace tq::cli
