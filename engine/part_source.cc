// Partial states as a source. Every part's trailer is checked before any row is read.
#include <fmt/core.h>
#include <zstd.h>

#include "base/hash.h"
#include "capture/packet_buffer.h"
#include "engine/part_file.h"
#include "types/cell_ops.h"

namespace tq {
namespace {

constexpr size_t kPartHeaderSize = kPartMagic.size() + sizeof kPartVersion;
// Earlier than any window's deadline.
constexpr int64_t kStoredRowTime = INT64_MIN / 2;

struct OpenPart {
  std::string path;
  uint64_t rows_end = 0;
  PartSummary summary;
  std::vector<PartLeaf> leaves;
};

RunError damaged_part_error(const std::string& path) { return RunError{path + ": the partial state is damaged"}; }

OpenPart read_part_trailer(const InputFile& file) {
  const std::string header = file.is_stream() ? "" : file.read_at(0, kPartHeaderSize);
  if (header.size() < kPartHeaderSize || !header.starts_with(kPartMagic)) {
    throw RunError(file.name() + ": is not a partial state\nhint: `tq run --partial FILE` writes one");
  }
  if (load<uint16_t>(&header[kPartMagic.size()]) != kPartVersion) {
    throw RunError(file.name() + ": is a partial state of another version of tq");
  }
  const auto read_last = [&file](uint64_t size) {
    std::string bytes = size > file.size() - kPartHeaderSize ? "" : file.read_at(file.size() - size, size);
    if (bytes.size() != size) throw damaged_part_error(file.name());
    return bytes;
  };
  constexpr size_t kFixedSize = sizeof(PartSummary) + sizeof(uint64_t);
  OpenPart part{.path = file.name(), .summary = load<PartSummary>(read_last(kFixedSize).data())};
  const std::string trailer = read_last(std::min(part.summary.leaf_count, file.size()) * sizeof(PartLeaf) + kFixedSize);
  const Bytes hashed = Bytes::of(trailer).first(trailer.size() - sizeof(uint64_t));
  if (hash_bytes(hashed, 0) != load<uint64_t>(&trailer[hashed.size])) throw damaged_part_error(file.name());
  for (size_t i = 0; i < part.summary.leaf_count; ++i)
    part.leaves.push_back(load<PartLeaf>(&trailer[i * sizeof(PartLeaf)]));
  part.rows_end = file.size() - trailer.size();
  return part;
}

void check_shares(const std::vector<OpenPart>& parts, bool may_lack_shares) {
  const uint64_t count = parts[0].leaves.at(0).share.count;
  std::map<uint64_t, std::string> by_id;
  std::map<uint64_t, std::string> by_share;
  for (const OpenPart& part : parts) {
    for (const PartLeaf& leaf : part.leaves) {
      if (leaf.share.count != count) {
        throw UsageError(fmt::format("{}: is one of {} shares, and {} one of {}", part.path, leaf.share.count,
                                     parts[0].path, count));
      }
      const auto [other, is_new] =
          count > 1 ? by_share.emplace(leaf.share.index, part.path) : by_id.emplace(leaf.id, part.path);
      if (!is_new) throw UsageError(fmt::format("{}: is given twice: {} holds the same run", part.path, other->second));
    }
  }
  for (uint64_t index = 0; count > 1 && !may_lack_shares && index < count; ++index) {
    if (!by_share.contains(index)) throw UsageError(fmt::format("share {}/{} is missing", index + 1, count));
  }
}

class PartSource final : public LeafSource {
 public:
  PartSource(std::vector<OpenPart> parts, const SourceContext& context)
      : parts_(std::move(parts)), report_(context.report), stop_(context.stop), input_memory_(context.budget) {
    input_memory_.hold(context.lanes() << 21);
  }

  std::unique_ptr<Lane> open_lane() override { return std::make_unique<PartLane>(*this); }
  void stop() override { stop_.raise(); }
  std::vector<Origin> first_origins() const override { return {}; }
  int64_t first_time() const override { return std::ranges::min(leaves(), {}, &PartLeaf::earliest).earliest; }
  bool was_cut_off() const override { return next_part_ < parts_.size(); }
  std::vector<PartLeaf> leaves() const override {
    std::vector<PartLeaf> all;
    for (const OpenPart& part : parts_) all.insert(all.end(), part.leaves.begin(), part.leaves.end());
    return all;
  }

 private:
  class PartLane final : public Lane {
   public:
    explicit PartLane(PartSource& source) : source_(source), buffer_(source.input_memory_) {}
    std::optional<Chunk> next() override { return source_.next(buffer_); }

   private:
    PartSource& source_;
    PacketBuffer buffer_;
  };

  std::optional<Chunk> next(PacketBuffer& buffer) {
    const std::lock_guard lock(mutex_);
    for (; next_part_ < parts_.size() && offset_ == parts_[next_part_].rows_end; ++next_part_)
      offset_ = kPartHeaderSize;
    if (next_part_ == parts_.size() || stop_.is_raised() || std::exchange(has_failed_, true)) return {};
    buffer.clear(count_);
    for (Bytes rows = read_frame(parts_[next_part_], buffer.block); !rows.empty();) {
      const uint64_t cut = read_varint(rows);
      const Bytes row = read_bytes(rows, read_varint(rows));
      buffer.make_room();
      buffer.room.add(row.data, row.size, cut, kStoredRowTime, &origin_);
    }
    count_ = buffer.room.number;
    has_failed_ = false;
    return Chunk{.sequence = sequence_++, .packets = buffer.packets()};
  }

  Bytes read_frame(const OpenPart& part, Block& block) {
    const InputFile file(part.path, report_, stop_);
    const std::string prefix = file.read_at(offset_, 4);
    const uint64_t stored = prefix.size() == 4 ? load<uint32_t>(prefix.data()) : 0;
    if (offset_ + 4 + stored > part.rows_end) throw damaged_part_error(part.path);
    const std::string frame = file.read_at(offset_ + 4, stored);
    const uint64_t size = ZSTD_getFrameContentSize(frame.data(), frame.size());
    if (size > INT32_MAX || ZSTD_decompress(block.prepare(size), size, frame.data(), frame.size()) != size) {
      throw damaged_part_error(part.path);
    }
    block.fill(0, size);
    offset_ += 4 + stored;
    report_.bytes_read += 4 + stored;
    return block.bytes();
  }

  std::vector<OpenPart> parts_;
  Report& report_;
  StopSignal& stop_;
  InputMemory input_memory_;
  Origin origin_{.link_type = kLinkRawRecord};
  std::mutex mutex_;
  size_t next_part_ = 0;
  uint64_t offset_ = kPartHeaderSize;
  uint64_t sequence_ = 0;
  uint64_t count_ = 0;
  bool has_failed_ = false;
};

void add_part_to_report(const OpenPart& part, Report& report) {
  const PartSummary& summary = part.summary;
  report.overflows += summary.overflows;
  report.incomplete_messages += summary.incomplete_messages;
  if (summary.is_incomplete) {
    report.input_incomplete = true;
    report.warn(part.path + ": comes from a run that was incomplete");
  }
  // Every share has read the whole input.
  if (std::ranges::none_of(part.leaves, [](const PartLeaf& leaf) { return leaf.share.index == 0; })) return;
  report.packets += summary.packets;
  report.bytes += summary.bytes;
  report.kernel_drops += summary.kernel_drops;
  report.interface_drops += summary.interface_drops;
  report.late += summary.late;
}

void warn_of_disorder(const std::vector<OpenPart>& parts, Report& report) {
  int64_t reached = INT64_MIN;
  for (const OpenPart& part : parts) {
    const int64_t earliest = std::ranges::min(part.leaves, {}, &PartLeaf::earliest).earliest;
    if (earliest < reached && part.leaves[0].share.count == 1) {
      return report.warn(part.path +
                         ": starts before an earlier part ends; `first`, `last` and the order of rows "
                         "follow the order of the parts");
    }
    reached = std::max(reached, std::ranges::max(part.leaves, {}, &PartLeaf::latest).latest);
  }
}

}  // namespace

uint64_t fingerprint_of_part(const std::string& path) {
  Report report;
  const StopSignal stop;
  return read_part_trailer(InputFile(path, report, stop)).summary.fingerprint;
}

std::unique_ptr<LeafSource> open_parts(const std::vector<InputPath>& inputs, const std::set<uint64_t>& fingerprints,
                                       bool may_lack_shares, const SourceContext& context) {
  std::vector<OpenPart> parts;
  for (const InputPath& input : inputs) {
    const std::string& path = input.path;
    parts.push_back(read_part_trailer(InputFile(path, context.report, context.stop)));
    if (parts.back().leaves.empty()) throw damaged_part_error(path);
    if (!fingerprints.contains(parts.back().summary.fingerprint)) {
      throw UsageError(
          path +
          ": is the partial state of another query\nhint: -P, -Y, --before, --only, --tz and tables must match too");
    }
  }
  check_shares(parts, may_lack_shares);
  warn_of_disorder(parts, context.report);
  for (const OpenPart& part : parts) add_part_to_report(part, context.report);
  return std::make_unique<PartSource>(std::move(parts), context);
}

}  // namespace tq
