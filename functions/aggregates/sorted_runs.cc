#include "functions/aggregates/sorted_runs.h"

#include <utility>

#include "functions/aggregates/value_table.h"
#include "types/cell_ops.h"

namespace tq {
namespace {

// Reading takes one block for each run: at most 1 MiB.
constexpr size_t kRunBlockSize = 16 << 10;
constexpr size_t kMostRuns = 64;

class RunReader {
 public:
  RunReader(std::span<const SpillFile::Block> blocks, bool has_values) : blocks_(blocks), has_values_(has_values) {}

  const BagEntry& entry() const { return entry_; }
  bool advance(SpillFile& file) {
    if (rest_.empty()) {
      if (blocks_.empty()) return false;
      file.read(blocks_.front(), buffer_);
      blocks_ = blocks_.subspan(1);
      rest_ = Bytes::of(buffer_);
    }
    if (has_values_) {
      const Bytes value = read_bytes(rest_, read_varint(rest_));
      entry_ = {hash_value(value), value, 1};
    } else {
      entry_.key += read_varint(rest_);
      entry_.count = read_varint(rest_);
    }
    return true;
  }

 private:
  std::span<const SpillFile::Block> blocks_;
  bool has_values_;
  std::string buffer_;
  Bytes rest_;
  BagEntry entry_;
};

}  // namespace

void SortedRuns::Writer::write(const BagEntry& entry) {
  if (has_values_) {
    write_varint(entry.value.size, buffer_);
    buffer_ += entry.value.text();
  } else {
    write_varint(entry.key - std::exchange(last_key_, entry.key), buffer_);
    write_varint(entry.count, buffer_);
  }
  total_ += entry.count;
  if (buffer_.size() >= kRunBlockSize) end_block();
}

void SortedRuns::Writer::end_block() {
  if (!buffer_.empty()) blocks_.push_back(file_.append(Bytes::of(buffer_)));
  buffer_.clear();
}

void SortedRuns::add(Writer& run, SpillFile& file) {
  run.end_block();
  runs_.emplace_back(run.blocks_.begin(), run.blocks_.end());
  total_ += run.total_;
  limit_runs(file);
}

void SortedRuns::share(const SortedRuns& other) {
  runs_.insert(runs_.end(), other.runs_.begin(), other.runs_.end());
  total_ += other.total_;
}

// Merges the smaller half, so that an entry is rewritten only a few times.
void SortedRuns::limit_runs(SpillFile& file) {
  while (runs_.size() > kMostRuns) {
    std::ranges::sort(runs_, std::greater(), &Run::size);
    Writer merged(has_values_, file);
    merge(std::span(runs_).last(kMostRuns / 2), file, [&](const BagEntry& entry) { return merged.write(entry), true; });
    merged.end_block();
    runs_.resize(runs_.size() - kMostRuns / 2);
    runs_.emplace_back(merged.blocks_.begin(), merged.blocks_.end());
  }
}

void SortedRuns::for_each(SpillFile& file, const Visitor& visit) {
  limit_runs(file);
  merge(runs_, file, visit);
}

void SortedRuns::merge(std::span<const Run> runs, SpillFile& file, const Visitor& visit) const {
  std::vector<RunReader> readers;
  readers.reserve(runs.size());
  std::vector<RunReader*> queue;
  for (const Run& run : runs) {
    if (readers.emplace_back(run, has_values_).advance(file)) queue.push_back(&readers.back());
  }
  const auto is_later = [](const RunReader* a, const RunReader* b) {
    return a->entry().key != b->entry().key ? a->entry().key > b->entry().key : a->entry().value > b->entry().value;
  };
  std::ranges::make_heap(queue, is_later);
  uint64_t count = 0;
  while (!queue.empty()) {
    std::ranges::pop_heap(queue, is_later);
    RunReader* least = queue.back();
    count += least->entry().count;
    const bool repeats = queue.size() > 1 && !is_later(queue.front(), least);
    if (!repeats && !visit({least->entry().key, least->entry().value, std::exchange(count, 0)})) return;
    least->advance(file) ? void(std::ranges::push_heap(queue, is_later)) : queue.pop_back();
  }
}

}  // namespace tq
