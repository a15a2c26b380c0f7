// A file for each substream. Rows gather in small buffers, which are all written out when together they grow too large.
#include <fmt/core.h>

#include <unordered_map>

#include "output/destination.h"
#include "output/path_pattern.h"

namespace tq {
namespace {

// `a.pcap.zst` as `a.1.pcap.zst`, `a.2.pcap.zst` and so on, until no such file exists.
std::string unused_path(const std::string& path) {
  const size_t extension = std::min(path.size(), path.rfind('.', path.size() - (path.ends_with(".zst") ? 5 : 1)));
  const size_t split = path.find('/', extension) == std::string::npos ? extension : path.size();
  std::string candidate = path;
  for (int n = 1; access(candidate.c_str(), F_OK) == 0; ++n) {
    candidate = fmt::format("{}.{}{}", path.substr(0, split), n, path.substr(split));
  }
  return candidate;
}

class KeyedSink final : public SinkDestination {
 public:
  KeyedSink(KeyedPath path, const OutputFileOptions& options, WriterFactory make_writer, Budget& budget)
      : path_(std::move(path)),
        pattern_(path_.pattern, path_.keys, path_.zone),
        options_(options),
        make_writer_(std::move(make_writer)),
        budget_(budget),
        owner_(fmt::format("`write \"{}\"`", path_.pattern)),
        most_buffered_(std::min<size_t>(budget.limit() / 16, 32 << 20)) {
    charge(most_buffered_);
  }
  ~KeyedSink() override { budget_.refund(charged_); }

  void write(std::span<const Column> columns, Rows rows) override {
    const std::span<const Column> keys = columns.subspan(path_.first_key_column);
    for (const Row& row : rows) {
      pattern_.expand(keys, row, name_);
      KeyFile& file = file_named(name_, path_.rotates ? keys[path_.keys.size()].as<int64_t>()[row] : 0);
      const size_t before = file.out.capacity();
      file.writer->write(columns, {&row, 1});
      if (!std::exchange(file.is_buffering, true)) buffering_.push_back(&file);
      buffered_ += file.out.capacity() - before;
      if (buffered_ > most_buffered_) flush();
    }
  }

  void close_window(int64_t window_id) override {
    const auto window = names_by_window_.extract(window_id);
    if (!window) return;
    flush();
    for (const std::string& name : window.mapped()) {
      const auto found = files_.find(name);
      if (--found->second->open_windows > 0) continue;
      found->second->writer->finish();
      found->second->out.commit();
      files_.erase(found);
      budget_.refund(cost_of(name));
      charged_ -= cost_of(name);
    }
  }

  void flush() override {
    for (KeyFile* file : buffering_) {
      file->writer->flush();
      file->out.release();
      file->is_buffering = false;
    }
    buffering_.clear();
    buffered_ = 0;
  }

  void complete() override {
    for (const auto& [name, file] : files_) {
      file->writer->finish();
      file->out.complete();
    }
  }
  void commit() override {
    for (const auto& [name, file] : files_) file->out.commit();
  }

 private:
  struct KeyFile {
    OutputFile out;
    std::unique_ptr<ResultWriter> writer;
    std::optional<int64_t> last_window;
    size_t open_windows = 0;
    bool is_buffering = false;
  };

  static size_t cost_of(const std::string& name) { return 768 + 5 * name.size(); }

  void charge(size_t bytes) {
    budget_.charge(bytes, owner_);
    charged_ += bytes;
  }

  KeyFile& file_named(const std::string& name, int64_t window_id) {
    auto found = files_.find(name);
    if (found == files_.end()) {
      charge(cost_of(name));
      path_.check(name);
      make_parent_folders(name);
      std::unique_ptr<KeyFile> file(new KeyFile{OutputFile(path_.rotates ? unused_path(name) : name, options_)});
      file->writer = make_writer_(file->out);
      buffered_ += file->out.capacity();
      found = files_.emplace(name, std::move(file)).first;
    }
    KeyFile& file = *found->second;
    if (path_.rotates && std::exchange(file.last_window, window_id) != window_id) {
      ++file.open_windows;
      names_by_window_[window_id].push_back(name);
    }
    return file;
  }

  KeyedPath path_;
  PathPattern pattern_;
  OutputFileOptions options_;
  WriterFactory make_writer_;
  Budget& budget_;
  std::string owner_;
  size_t most_buffered_;
  size_t charged_ = 0;
  size_t buffered_ = 0;
  std::string name_;
  std::unordered_map<std::string, std::unique_ptr<KeyFile>> files_;
  std::vector<KeyFile*> buffering_;
  std::unordered_map<int64_t, std::vector<std::string>> names_by_window_;
};

}  // namespace

std::unique_ptr<SinkDestination> open_keyed_sink(KeyedPath path, const OutputFileOptions& options,
                                                 WriterFactory make_writer, Budget& budget) {
  return std::make_unique<KeyedSink>(std::move(path), options, std::move(make_writer), budget);
}

}  // namespace tq
