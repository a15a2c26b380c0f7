// Gives up the rights that opening an interface needed, on every thread, for -Z.
#include <dirent.h>
#include <grp.h>
#include <linux/capability.h>
#include <pwd.h>
#include <sys/syscall.h>

#include <csignal>
#include <thread>

#include "capture/live/live_source.h"

namespace tq {
namespace {

// Of the calling thread alone. Safe in a signal handler.
bool drop_capabilities() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {};
  return syscall(SYS_capset, &header, none) == 0;
}

std::vector<pid_t> threads_with_capabilities() {
  std::vector<pid_t> threads;
  const std::unique_ptr<DIR, int (*)(DIR*)> tasks(opendir("/proc/self/task"), closedir);
  if (!tasks) throw file_error("/proc/self/task", "open");
  while (const dirent* entry = readdir(tasks.get())) {
    __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, std::atoi(entry->d_name)};
    __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {};
    if (header.pid == 0 || syscall(SYS_capget, &header, sets) != 0) continue;
    if (sets[0].permitted || sets[1].permitted) threads.push_back(header.pid);
  }
  return threads;
}

// Only a thread itself can give up its capabilities, so each is sent a signal that makes it do so.
bool drop_capabilities_of_all_threads() {
  constexpr int kMostRounds = 5000;
  if (!drop_capabilities()) return false;
  struct sigaction action {};
  struct sigaction before {};
  action.sa_handler = [](int) { drop_capabilities(); };
  action.sa_flags = SA_RESTART;
  // This signal is harmless if it comes once the handler is gone.
  sigaction(SIGURG, &action, &before);
  std::vector<pid_t> threads;
  for (int round = 0; !(threads = threads_with_capabilities()).empty() && round < kMostRounds; ++round) {
    for (const pid_t thread : threads) tgkill(getpid(), thread, SIGURG);
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  sigaction(SIGURG, &before, nullptr);
  errno = EPERM;
  return threads.empty();
}

}  // namespace

void become_user(const std::string& name) {
  const passwd* user = getpwnam(name.c_str());
  if (!user) throw UsageError("-Z: no user `" + name + '`');
  const uid_t uid = user->pw_uid;
  const gid_t gid = user->pw_gid;
  const bool is_another = uid != getuid() || uid != geteuid();
  if (is_another && (initgroups(name.c_str(), gid) != 0 || setgid(gid) != 0 || setuid(uid) != 0)) {
    throw file_error("-Z " + name, "become this user");
  }
  // Capabilities that came from setcap outlive setuid().
  if (uid != 0 && !drop_capabilities_of_all_threads()) throw file_error("-Z " + name, "drop capabilities");
}

}  // namespace tq
