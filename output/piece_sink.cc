// Puts files together from their pieces. Each grows under a hidden name, and takes its own when its last row gives one.
// Nothing is kept in memory of a file but what waits to be written of the latest.
#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>

#include <atomic>

#include "output/destination.h"
#include "output/path_pattern.h"

namespace tq {
namespace {

class PieceSink final : public SinkDestination {
 public:
  PieceSink(const std::string& folder, const Schema& schema, std::function<void(const std::string&)> check)
      : folder_(folder), names_("{name}", {{"name", schema[kName].type}}, {}), check_(std::move(check)) {
    static std::atomic<uint64_t> sinks = 0;
    prefix_ = fmt::format(".tq-{}-{}-", getpid(), ++sinks);
    make_parent_folders(folder_);
    if (access(folder_.c_str(), W_OK) != 0) throw file_error(folder_, "write");
  }

  // The drafts that are left are of files that never ended.
  ~PieceSink() override {
    const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir(folder_.c_str()), closedir);
    while (const dirent* entry = folder ? readdir(folder.get()) : nullptr) {
      if (std::string_view(entry->d_name).starts_with(prefix_)) unlink((folder_ + entry->d_name).c_str());
    }
  }

  void write(std::span<const Column> columns, Rows rows) override {
    constexpr size_t kMostWaiting = 64 << 10;
    for (const Row row : rows) {
      const std::string draft = folder_ + prefix_ + name_in(columns[kId], row) + ".part";
      if (draft != draft_ || waiting_.size() >= kMostWaiting) write_waiting();
      draft_ = draft;
      if (!columns[kPiece].nulls[row]) {
        waiting_ += columns[kPiece].as<Bytes>()[row].text();
      } else if (columns[kName].nulls[row]) {
        waiting_.clear();
        unlink(draft_.c_str());
      } else {
        write_waiting();
        const std::string path = folder_ + name_in(columns[kName], row);
        check_(path);
        // A file of which nothing could be decoded has no draft.
        if (rename(draft_.c_str(), path.c_str()) != 0 && errno != ENOENT) throw file_error(path, "write");
      }
    }
  }
  void complete() override {}
  void commit() override {}

 private:
  enum Place : uint8_t { kId, kPiece, kName };

  std::string name_in(const Column& column, Row row) {
    std::string name;
    names_.expand({&column, 1}, row, name);
    return name;
  }

  void write_waiting() {
    if (waiting_.empty()) return;
    const Descriptor file(open(draft_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0644));
    for (std::string_view rest = waiting_; !rest.empty();) {
      const ssize_t count = file ? ::write(file.get(), rest.data(), rest.size()) : -1;
      if (count < 0 && errno != EINTR) throw file_error(draft_, "write");
      rest.remove_prefix(std::max<ssize_t>(count, 0));
    }
    waiting_.clear();
  }

  const std::string folder_;
  PathPattern names_;
  const std::function<void(const std::string&)> check_;
  std::string prefix_;
  std::string draft_;
  std::string waiting_;  // to be added to it
};

}  // namespace

bool is_of_pieces(const Schema& schema) {
  return schema.size() == 3 && schema[0].name == "file.uid" && schema[1].name == "file.piece" &&
         schema[1].type->kind == Kind::Bytes && schema[2].name == "save_as";
}

std::unique_ptr<SinkDestination> open_piece_sink(const std::string& folder, const Schema& schema,
                                                 std::function<void(const std::string& path)> check) {
  return std::make_unique<PieceSink>(folder, schema, std::move(check));
}

}  // namespace tq
