#include <grp.h>
#include <linux/capability.h>
#include <pwd.h>
#include <sys/syscall.h>

#include "capture/live/live_source.h"

namespace tq {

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
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {};
  if (uid != 0 && syscall(SYS_capset, &header, none) != 0) throw file_error("-Z " + name, "drop capabilities");
}

}  // namespace tq
