#include "capture/input_paths.h"

#include <dirent.h>
#include <glob.h>
#include <sys/stat.h>

#include <algorithm>
#include <map>

#include "base/descriptor.h"
#include "capture/index/capture_index.h"

namespace tq {
namespace {

void sort_naturally(std::vector<std::string>& names) {
  std::ranges::sort(names, [](const auto& a, const auto& b) { return strverscmp(a.c_str(), b.c_str()) < 0; });
}

std::vector<std::string> glob_matches(const std::string& pattern) {
  glob_t found{};
  std::vector<std::string> paths;
  if (glob(pattern.c_str(), GLOB_BRACE | GLOB_TILDE | GLOB_NOSORT, nullptr, &found) == 0) {
    paths.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  }
  globfree(&found);
  if (paths.empty()) throw RunError(pattern + ": no file matches");
  sort_naturally(paths);
  return paths;
}

std::vector<std::string> folder_entries(const std::string& folder) {
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(opendir(folder.c_str()), closedir);
  if (!stream) throw file_error(folder, "open");
  std::vector<std::string> paths;
  while (const dirent* entry = readdir(stream.get())) {
    const std::string_view name = entry->d_name;
    if (name.starts_with('.') || name.ends_with(CaptureIndex::kSuffix) || name.ends_with(".part")) continue;
    paths.push_back(folder + (folder.ends_with('/') ? "" : "/") + entry->d_name);
  }
  sort_naturally(paths);
  return paths;
}

class PathExpander {
 public:
  explicit PathExpander(const std::function<void(const std::string&)>& warn) : warn_(warn) {}

  void add_argument(const std::string& argument) {
    if (argument == "-") {
      if (std::exchange(has_stdin_, true)) throw UsageError("stdin can be read only once");
      inputs.push_back({argument, true});
    } else if (access(argument.c_str(), F_OK) != 0 && argument.find_first_of("*?[{") != std::string::npos) {
      for (const std::string& path : glob_matches(argument)) add(path, false);
    } else {
      add(argument, false);
    }
  }

  std::vector<InputPath> inputs;

 private:
  void add(const std::string& path, bool is_in_folder) {
    struct stat status {};
    if (stat(path.c_str(), &status) != 0) throw file_error(path, "open");
    if (S_ISDIR(status.st_mode)) {
      // A symbolic link may lead back to a folder above.
      const auto [first, is_new] = folders_.try_emplace({status.st_dev, status.st_ino}, path);
      if (!is_new) return skip(path + ": is the same folder as " + first->second + ", and is read only once");
      const size_t before = inputs.size();
      for (const std::string& entry : folder_entries(path)) add(entry, true);
      if (inputs.size() == before && !is_in_folder) throw RunError(path + ": the folder holds no files");
    } else if (S_ISREG(status.st_mode) || !is_in_folder) {
      inputs.push_back({path, !S_ISREG(status.st_mode), is_in_folder, static_cast<uint64_t>(status.st_size)});
    } else {
      skip(path + ": is no regular file, so it is read only if it is named");
    }
  }
  void skip(const std::string& why) const {
    if (warn_) warn_(why);
  }

  const std::function<void(const std::string&)>& warn_;
  std::map<std::pair<dev_t, ino_t>, std::string> folders_;
  bool has_stdin_ = false;
};

}  // namespace

std::vector<InputPath> expand_input_paths(const std::vector<std::string>& arguments,
                                          const std::function<void(const std::string&)>& warn) {
  PathExpander expander(warn);
  for (const std::string& argument : arguments) expander.add_argument(argument);
  const auto is_index = [](const InputPath& input) { return input.path.ends_with(CaptureIndex::kSuffix); };
  if (!std::ranges::all_of(expander.inputs, is_index)) std::erase_if(expander.inputs, is_index);
  return std::move(expander.inputs);
}

}  // namespace tq
