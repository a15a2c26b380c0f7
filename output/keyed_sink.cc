// A file for each substream. Rows gather in small buffers, which are all written out when together they grow too large.
//
// Only so many files are open as fit in its share of memory. The rows of any further ones wait on disk, and are written
// at the end, a partition at a time. Rotating files cannot wait, so there all that are open are ended early instead.
#include <fmt/core.h>

#include <unordered_map>

#include "output/deferred_rows.h"
#include "output/destination.h"
#include "output/drafts.h"
#include "output/path_pattern.h"

namespace tq {
namespace {

class KeyedSink final : public SinkDestination {
 public:
  KeyedSink(KeyedPath path, const OutputFileOptions& options, WriterFactory make_writer, Budget& budget, Report& report)
      : path_(std::move(path)),
        pattern_(path_.pattern, path_.keys, path_.zone),
        options_(options),
        make_writer_(std::move(make_writer)),
        budget_(budget),
        most_buffered_(std::min<size_t>(budget.limit() / 16, 32 << 20)),
        spill_(path_.temp_dir, report) {
    budget_.charge(most_buffered_, fmt::format("`write \"{}\"`", path_.pattern));
  }
  ~KeyedSink() override { budget_.refund(most_buffered_ + charged_); }

  void write(std::span<const Column> columns, Rows rows) override {
    for (const Row& row : rows) write_row(columns, row, first_);
  }

  void close_window(int64_t window_id) override {
    const auto window = names_by_window_.extract(window_id);
    if (!window) return;
    flush();
    for (const std::string& name : window.mapped()) {
      const auto found = first_.files.find(name);
      if (--found->second->open_windows > 0) continue;
      put_in_place(end(*found->second));
      first_.files.erase(found);
      refund(name, first_);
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
    buffering_.clear();
    for (const auto& [name, file] : first_.files) end(*file).complete();
    write_deferred(first_);
  }
  void commit() override {
    for (const auto& [name, file] : first_.files) put_in_place(file->out);
    drafts_.commit();
  }

 private:
  struct KeyFile {
    OutputFile out;
    std::unique_ptr<ResultWriter> writer;
    std::optional<int64_t> last_window;
    size_t open_windows = 0;
    bool is_buffering = false;
  };
  // Files that are open together, and the rows for which they left no room.
  struct Round {
    size_t level = 0;
    std::unordered_map<std::string, std::unique_ptr<KeyFile>> files;
    size_t size = 0;
    std::unique_ptr<DeferredRows> deferred;
  };

  size_t cost_of(const std::string& name) const { return 768 + 5 * name.size() + path_.writer_memory; }

  bool has_room(const std::string& name, const Round& round) const {
    const size_t size = round.size + cost_of(name);
    // As much as the buffers have was planned for. Any more must be free.
    return round.files.empty() || size <= most_buffered_ ||
           (size <= budget_.limit() / 4 && budget_.used() + cost_of(name) <= budget_.limit() / 4 * 3);
  }
  void refund(const std::string& name, Round& round) {
    budget_.refund(cost_of(name));
    charged_ -= cost_of(name);
    round.size -= cost_of(name);
  }

  void write_row(std::span<const Column> columns, const Row& row, Round& round) {
    const std::span<const Column> keys = columns.subspan(path_.first_key_column);
    pattern_.expand(keys, row, name_);
    auto found = round.files.find(name_);
    if (found == round.files.end()) {
      const bool is_full = round.deferred || !has_room(name_, round);
      if (is_full && !path_.rotates) {
        if (!round.deferred) round.deferred = std::make_unique<DeferredRows>(spill_, round.level);
        return round.deferred->add(name_, columns, row);
      }
      if (is_full) end_all_windows();
      found = round.files.emplace(name_, open(name_, round)).first;
    }
    KeyFile& file = *found->second;
    if (path_.rotates) note_window(file, keys[path_.keys.size()].as<int64_t>()[row]);
    const size_t before = file.out.capacity();
    file.writer->write(columns, {&row, 1});
    if (!std::exchange(file.is_buffering, true)) buffering_.push_back(&file);
    buffered_ += file.out.capacity() - before;
    if (buffered_ > most_buffered_) release_buffers();
  }

  // Unlike flush(), it leaves to the writers what they hold, so a file's bytes do not depend on the other files.
  void release_buffers() {
    for (KeyFile* file : buffering_) file->out.release();
    if (!options_.is_visible) {
      for (KeyFile* file : std::exchange(buffering_, {})) file->is_buffering = false;
    }
    buffered_ = 0;
  }

  std::unique_ptr<KeyFile> open(const std::string& name, Round& round) {
    path_.check(name);
    make_parent_folders(name);
    OutputFileOptions options = options_;
    options.is_named = round.level > 0;
    std::unique_ptr<KeyFile> file(new KeyFile{OutputFile(path_.rotates ? unused_path(name) : name, options)});
    file->writer = make_writer_(file->out);
    buffered_ += file->out.capacity();
    budget_.charge_planned(cost_of(name));
    charged_ += cost_of(name);
    round.size += cost_of(name);
    return file;
  }

  static OutputFile& end(KeyFile& file) {
    std::exchange(file.writer, nullptr)->finish();
    return file.out;
  }

  void put_in_place(OutputFile& file) const {
    file.commit();
    if (path_.on_rotated) path_.on_rotated(file.path());
  }

  void note_window(KeyFile& file, int64_t window_id) {
    if (std::exchange(file.last_window, window_id) == window_id) return;
    ++file.open_windows;
    names_by_window_[window_id].push_back(name_);
  }

  void end_all_windows() {
    while (!names_by_window_.empty()) close_window(names_by_window_.begin()->first);
  }

  void write_deferred(Round& full) {
    for (size_t partition = 0; full.deferred && partition < DeferredRows::kPartitions; ++partition) {
      Round round{full.level + 1};
      full.deferred->replay(partition, [&](std::span<const Column> columns) { write_row(columns, 0, round); });
      buffering_.clear();
      for (const auto& [name, file] : std::exchange(round.files, {})) {
        drafts_.add(end(*file).detach());
        refund(name, round);
      }
      write_deferred(round);
    }
  }

  KeyedPath path_;
  PathPattern pattern_;
  OutputFileOptions options_;
  WriterFactory make_writer_;
  Budget& budget_;
  size_t most_buffered_;
  size_t charged_ = 0;
  size_t buffered_ = 0;
  std::string name_;
  SpillFile spill_;
  Drafts drafts_{spill_};
  Round first_;
  std::vector<KeyFile*> buffering_;
  std::unordered_map<int64_t, std::vector<std::string>> names_by_window_;
};

}  // namespace

std::string unused_path(const std::string& path) {
  const size_t extension = std::min(path.size(), path.rfind('.', path.size() - (path.ends_with(".zst") ? 5 : 1)));
  const size_t split = path.find('/', extension) == std::string::npos ? extension : path.size();
  std::string candidate = path;
  for (int n = 1; access(candidate.c_str(), F_OK) == 0; ++n) {
    candidate = fmt::format("{}.{}{}", path.substr(0, split), n, path.substr(split));
  }
  return candidate;
}

std::unique_ptr<SinkDestination> open_keyed_sink(KeyedPath path, const OutputFileOptions& options,
                                                 WriterFactory make_writer, Budget& budget, Report& report) {
  return std::make_unique<KeyedSink>(std::move(path), options, std::move(make_writer), budget, report);
}

}  // namespace tq
