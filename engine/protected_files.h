// Files that a run reads, and so must not write, under any of their names.
#pragma once

#include <sys/stat.h>
#include <unistd.h>

#include <set>
#include <string>

#include "base/error.h"

namespace tq {

class ProtectedFiles {
 public:
  // "-" is stdin.
  void add(const std::string& path) {
    struct stat status {};
    if (is_regular(path, STDIN_FILENO, status)) files_.emplace(status.st_dev, status.st_ino);
  }

  // Throws Error if the path is one of them. "-" is stdout.
  template <class Error = UsageError>
  void check(const std::string& path) const {
    struct stat status {};
    if (is_regular(path, STDOUT_FILENO, status) && files_.contains({status.st_dev, status.st_ino})) {
      throw Error((path == "-" ? "stdout" : path) +
                  ": is an input, and tq never writes to one\nhint: choose another name");
    }
  }

 private:
  static bool is_regular(const std::string& path, int standard, struct stat& status) {
    return (path == "-" ? fstat(standard, &status) : stat(path.c_str(), &status)) == 0 && S_ISREG(status.st_mode);
  }

  std::set<std::pair<dev_t, ino_t>> files_;
};

}  // namespace tq
