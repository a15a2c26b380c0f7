#include "capture/index/time_index.h"

#include <fmt/core.h>
#include <xxhash.h>

namespace tq {
namespace {

struct IndexHeader {
  char magic[7] = {'T', 'Q', 'I', 'N', 'D', 'E', 'X'};
  uint8_t version = 1;
  FileIdentity identity;
  uint64_t record_type_hash = 0;
  uint64_t stretch_count = 0;
};
static_assert(sizeof(IndexHeader) == 48 && sizeof(Stretch) == 48);

constexpr size_t kIndexChecksumSize = 8;
constexpr size_t kLargestIndex = 256 << 20;

uint64_t index_hash(std::string_view bytes) { return XXH64(bytes.data(), bytes.size(), 0); }
uint64_t record_type_hash(const RecordFormat* records) { return records ? index_hash(records->name) : 0; }

// Why an index cannot be used, or nothing.
std::string_view index_fault(std::string_view stored, const FileIdentity& identity, const RecordFormat* records) {
  if (stored.size() < sizeof(IndexHeader) + kIndexChecksumSize || !stored.starts_with("TQINDEX")) return "is damaged";
  const auto header = load<IndexHeader>(stored.data());
  if (header.version != IndexHeader{}.version) return "is from another version of tq";
  const size_t size = stored.size() - kIndexChecksumSize;
  if (load<uint64_t>(&stored[size]) != index_hash(stored.substr(0, size)) ||
      header.stretch_count != (size - sizeof header) / sizeof(Stretch)) {
    return "is damaged";
  }
  if (header.identity != identity) return "is stale: the capture has changed";
  if (header.record_type_hash != record_type_hash(records)) return "was made for another --type";
  return {};
}

std::optional<std::string> read_index_file(const std::string& path, Report& report) {
  if (access(path.c_str(), F_OK) != 0) return {};
  const StopSignal never;
  const InputFile file(path, report, never);
  return file.is_stream() || file.size() > kLargestIndex ? "" : file.read_at(0, file.size());
}

}  // namespace

FileIdentity FileIdentity::of(const InputFile& file) {
  const size_t size = std::min<uint64_t>(file.size(), 4096);
  return {file.size(), file.modified(), index_hash(file.read_at(0, size) + file.read_at(file.size() - size, size))};
}

std::optional<TimeIndex> TimeIndex::find(const InputFile& file, const std::string& embedded,
                                         const RecordFormat* records, Report& report) {
  const std::string path = file.name() + std::string(kSuffix);
  std::optional<std::string> stored;
  try {
    stored = embedded.empty() ? read_index_file(path, report) : embedded;
  } catch (const RunError& error) {
    report.warn(fmt::format("{}; reading the whole capture", error.what()));
  }
  if (!stored) return {};
  const auto fault = index_fault(*stored, embedded.empty() ? FileIdentity::of(file) : FileIdentity{}, records);
  if (!fault.empty()) {
    report.warn(fmt::format("{}: the index {}; reading the whole capture\nhint: make it again with `tq {}`",
                            embedded.empty() ? path : file.name(), fault, embedded.empty() ? "index" : "pack"));
    return {};
  }
  TimeIndex index;
  for (size_t i = 0; i < load<IndexHeader>(stored->data()).stretch_count; ++i) {
    index.stretches_.push_back(load<Stretch>(stored->data() + sizeof(IndexHeader) + i * sizeof(Stretch)));
  }
  if (!std::ranges::is_sorted(index.stretches_, {}, &Stretch::end)) return {};
  return index;
}

std::string TimeIndex::serialize(const std::vector<Stretch>& stretches, const FileIdentity& identity,
                                 const RecordFormat* records) {
  std::string out;
  const auto append = [&out](const auto& value) { out.append(reinterpret_cast<const char*>(&value), sizeof value); };
  append(IndexHeader{
      .identity = identity, .record_type_hash = record_type_hash(records), .stretch_count = stretches.size()});
  for (const Stretch& stretch : stretches) append(stretch);
  append(index_hash(out));
  return out;
}

std::vector<int64_t> TimeIndex::clean_cuts(uint64_t every) const {
  std::vector<int64_t> earliest_after(stretches_.size(), Stretch{}.earliest);
  for (size_t i = stretches_.size(); i-- > 1;)
    earliest_after[i - 1] = std::min(earliest_after[i], stretches_[i].earliest);
  std::vector<int64_t> cuts;
  int64_t latest = 0;
  uint64_t start = 0;
  for (size_t i = 0; i < stretches_.size() && earliest_after[i] != Stretch{}.earliest; ++i) {
    // Each piece would report the drops or damage of a stretch that must be read.
    if (i > 0 && stretches_[i].must_read) return {};
    latest = std::max(latest, stretches_[i].latest);
    if (stretches_[i].end - start < every || latest >= earliest_after[i]) continue;
    cuts.push_back(earliest_after[i]);
    start = stretches_[i].end;
  }
  return cuts;
}

std::optional<TimeIndex::Jump> TimeIndex::jump_from(uint64_t offset, const TimeRange& range) const {
  // The first record is always read: it tells the format.
  if (offset == 0) return {};
  std::optional<Jump> jump;
  for (auto next = std::ranges::upper_bound(stretches_, offset, {}, &Stretch::end); next != stretches_.end(); ++next) {
    if (next->must_read || (next->latest >= range.from && next->earliest < range.to)) break;
    const int64_t latest = std::max(next->latest, jump.value_or(Jump{}).latest_time);
    jump = Jump{next->end, next->packets, latest, next->last_time, next + 1 == stretches_.end()};
  }
  return jump;
}

}  // namespace tq
