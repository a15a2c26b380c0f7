#include "capture/index/capture_index.h"

#include <fmt/core.h>

#include "base/saturate.h"
#include "capture/index/index_format.h"
#include "capture/index/key_filter.h"

namespace tq {
namespace {

bool may_match(std::string_view filter, const EndpointSearch& search) {
  const auto may_hold = [filter](uint64_t key) { return filter_may_hold(filter, key); };
  return std::ranges::any_of(search.choices, [&](const auto& keys) { return std::ranges::all_of(keys, may_hold); });
}

}  // namespace

std::optional<CaptureIndex> CaptureIndex::find(const InputFile& file, const Blocks& blocks, const Request& request,
                                               Report& report) {
  const std::optional<FileExtent> embedded = blocks.embedded_index();
  const std::string path = embedded ? file.name() : file.name() + std::string(kSuffix);
  if (!embedded && access(path.c_str(), F_OK) != 0) return {};
  const auto warn = [&](std::string_view fault, std::string_view outcome) {
    report.warn(fmt::format("{}: the index {}; {}\nhint: make it again with `tq {}`", path, fault, outcome,
                            embedded ? "pack" : "index"));
  };
  try {
    const StopSignal never;
    std::optional<InputFile> beside;
    if (!embedded) beside.emplace(path, report, never);
    IndexReader reader(beside ? *beside : file, embedded, report);
    CaptureIndex index;
    index.request_ = request;
    index.stretches_ = reader.read_stretches(embedded ? FileIdentity{} : FileIdentity::of(file), request.records);
    index.is_unwanted_.resize(index.stretches_.size());
    if (!request.search || !reader.has_filters()) return index;
    if (reader.decoding() != request.search->decoding()) {
      warn("was made by a tq that decodes other headers", "it serves only for time");
      return index;
    }
    // The stretch before must be as plain. If that is read, it gives the run its first time, and it ends any row of
    // late packets, as this one would have.
    for (size_t i = 1; i < index.stretches_.size(); ++i) {
      const Stretch& stretch = index.stretches_[i];
      index.is_unwanted_[i] = !stretch.must_read && index.only_moves_clock(stretch) &&
                              index.only_moves_clock(index.stretches_[i - 1]) &&
                              !may_match(reader.read_filter(i, stretch), request.search->endpoints);
    }
    return index;
  } catch (const IndexFault& fault) {
    warn(fault.what(), "reading the whole capture");
  } catch (const RunError& error) {
    report.warn(fmt::format("{}; reading the whole capture", error.what()));
  }
  return {};
}

bool CaptureIndex::is_out_of_range(const Stretch& stretch) const {
  const TimeRange& range = request_.range;
  return !stretch.must_read && (stretch.latest < range.from || (stretch.earliest >= range.to && range.to != kForever));
}

// Whether it has packets, all of which the run would take, and none as late. However files are merged, the clock at a
// packet is never ahead of the latest time so far in that packet's own file.
bool CaptureIndex::only_moves_clock(const Stretch& stretch) const {
  return stretch.earliest <= stretch.latest && request_.range.contains(stretch.earliest) &&
         request_.range.contains(stretch.latest) &&
         stretch.most_behind <= request_.search->endpoints.lateness.value_or(kForever);
}

std::optional<CaptureIndex::Jump> CaptureIndex::jump_from(uint64_t offset, int64_t alone_until) const {
  // The first record is always read: it tells the format.
  if (offset == 0) return {};
  if (!request_.search || !request_.search->endpoints.needs_numbers) alone_until = kForever;
  const size_t first = std::ranges::upper_bound(stretches_, offset, {}, &Stretch::end) - stretches_.begin();
  std::optional<Jump> jump;
  for (size_t i = first; i < stretches_.size(); ++i) {
    const Stretch& next = stretches_[i];
    if (is_unwanted_[first] ? !is_unwanted_[i] || next.latest > alone_until : !is_out_of_range(next)) break;
    jump = Jump{.offset = next.end,
                .packets_before = next.packets,
                .wire_bytes_before = next.wire_bytes,
                .latest_time = std::max(next.latest, jump.value_or(Jump{}).latest_time),
                .last_time = next.last_time,
                .is_end = i + 1 == stretches_.size(),
                .is_in_range = is_unwanted_[first]};
  }
  return jump;
}

std::vector<int64_t> CaptureIndex::clean_cuts(uint64_t every) const {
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

}  // namespace tq
