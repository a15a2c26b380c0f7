#include "capture/bytes/seekable_zstd.h"

#include <fmt/core.h>
#include <zstd.h>

namespace tq {
namespace {

constexpr uint32_t kSeekTableMagic = 0x184d2a5e;
constexpr uint32_t kEmbeddedIndexMagic = 0x184d2a5d;
constexpr uint32_t kSeekFooterMagic = 0x8f92eab1;
constexpr size_t kSeekFooterSize = 9;
constexpr size_t kSkippableHeaderSize = 8;
constexpr size_t kLargestSeekableFrame = 2 << 20;

// Where a frame starts. One more marks the end.
struct FrameStart {
  uint64_t stored = 0;
  uint64_t plain = 0;
};

class SeekableZstd final : public Blocks {
 public:
  SeekableZstd(std::shared_ptr<InputFile> file, std::vector<FrameStart> starts, InputReservation reservation,
               InputMemory& input_memory, Report& report)
      : file_(std::move(file)),
        starts_(std::move(starts)),
        reservation_(std::move(reservation)),
        input_memory_(input_memory),
        report_(report) {}

  void load(uint64_t offset, Block& block) override {
    block.prepare(0);
    const auto next = frame_after(offset);
    if (next == starts_.end()) return;
    const FrameStart& start = next[-1];
    const size_t size = next->plain - start.plain;
    std::unique_ptr<Workspace> workspace = take_workspace();
    // Growing by a little for each larger frame would scatter freed buffers over the heap.
    uint8_t* stored = workspace->stored.prepare(std::bit_ceil(next->stored - start.stored));
    const size_t stored_size = file_->read_at(start.stored, stored, next->stored - start.stored);
    report_.bytes_read += stored_size;
    const size_t result = ZSTD_decompressDCtx(workspace->context.get(), block.prepare(size), size, stored, stored_size);
    if (result != size) {
      throw DamageError(fmt::format("the zstd frame at byte {} is damaged ({})", start.stored,
                                    ZSTD_isError(result) ? ZSTD_getErrorName(result) : "wrong size"));
    }
    block.fill(start.plain, size);
    const std::lock_guard lock(mutex_);
    workspaces_.push_back(std::move(workspace));
  }

  std::optional<uint64_t> end_of_block(uint64_t offset) const override {
    const auto next = frame_after(offset);
    return next == starts_.end() ? offset : next->plain;
  }

  std::optional<FileExtent> embedded_index() const override {
    const FrameStart& last = starts_[starts_.size() - 2];
    const std::string header = file_->read_at(last.stored, kSkippableHeaderSize);
    if (header.size() < kSkippableHeaderSize || tq::load<uint32_t>(header.data()) != kEmbeddedIndexMagic) return {};
    return FileExtent{last.stored + header.size(), starts_.back().stored - last.stored - header.size()};
  }

 private:
  struct Workspace {
    Block stored;
    InputReservation reservation;
    std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> context{ZSTD_createDCtx(), ZSTD_freeDCtx};
  };

  std::vector<FrameStart>::const_iterator frame_after(uint64_t offset) const {
    return std::ranges::upper_bound(starts_, offset, {}, &FrameStart::plain);
  }

  std::unique_ptr<Workspace> take_workspace() {
    const std::lock_guard lock(mutex_);
    if (workspaces_.empty()) {
      auto workspace = std::make_unique<Workspace>(Workspace{Block(input_memory_), InputReservation(input_memory_)});
      if (!workspace->context) throw std::bad_alloc();
      workspace->reservation.grow_to(ZSTD_sizeof_DCtx(workspace->context.get()));
      return workspace;
    }
    auto workspace = std::move(workspaces_.back());
    workspaces_.pop_back();
    return workspace;
  }

  std::shared_ptr<InputFile> file_;
  std::vector<FrameStart> starts_;
  InputReservation reservation_;
  InputMemory& input_memory_;
  Report& report_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Workspace>> workspaces_;
};

void append_le32(std::string& out, size_t value) {
  out.resize(out.size() + 4);
  store(&out[out.size() - 4], static_cast<uint32_t>(value));
}

}  // namespace

std::shared_ptr<Blocks> open_seekable_zstd(const std::shared_ptr<InputFile>& file, InputMemory& input_memory,
                                           Report& report) {
  if (file->is_stream() || file->size() < kSeekFooterSize) return nullptr;
  const std::string footer = file->read_at(file->size() - kSeekFooterSize, kSeekFooterSize);
  if (footer.size() < kSeekFooterSize || load<uint32_t>(&footer[5]) != kSeekFooterMagic) return nullptr;
  const size_t count = load<uint32_t>(footer.data());
  const size_t entry_size = footer[4] & 0x80 ? 12 : 8;
  const size_t table_size = kSkippableHeaderSize + count * entry_size + kSeekFooterSize;
  if (count == 0 || table_size > file->size() || table_size > input_memory.limit() / 16) return nullptr;

  InputReservation reservation(input_memory);
  reservation.grow_to(table_size + count * sizeof(FrameStart));
  const std::string table = file->read_at(file->size() - table_size, table_size);
  if (table.size() < table_size || load<uint32_t>(table.data()) != kSeekTableMagic) return nullptr;
  std::vector<FrameStart> starts(count + 1);
  for (size_t i = 0; i < count; ++i) {
    const auto sizes = load<FrameSizes>(&table[kSkippableHeaderSize + i * entry_size]);
    if (sizes.plain > kLargestSeekableFrame || sizes.stored < kSkippableHeaderSize) return nullptr;
    if (sizes.plain > 0 && sizes.stored > 2 * kLargestSeekableFrame) return nullptr;
    // A damaged size of 0 would hide a frame.
    if (sizes.plain == 0) {
      const std::string start = file->read_at(starts[i].stored, kSkippableHeaderSize);
      if (ZSTD_getFrameContentSize(start.data(), start.size()) != 0) return nullptr;
    }
    starts[i + 1] = {starts[i].stored + sizes.stored, starts[i].plain + sizes.plain};
  }
  // Files that were concatenated end in a table that covers only the last.
  if (starts.back().stored + table_size != file->size()) return nullptr;
  return std::make_shared<SeekableZstd>(file, std::move(starts), std::move(reservation), input_memory, report);
}

std::string seekable_zstd_trailer(std::vector<FrameSizes> frames, std::string_view index) {
  std::string out;
  append_le32(out, kEmbeddedIndexMagic);
  append_le32(out, index.size());
  out += index;
  frames.push_back({static_cast<uint32_t>(out.size()), 0});

  append_le32(out, kSeekTableMagic);
  append_le32(out, frames.size() * sizeof(FrameSizes) + kSeekFooterSize);
  for (const FrameSizes& frame : frames) {
    append_le32(out, frame.stored);
    append_le32(out, frame.plain);
  }
  append_le32(out, frames.size());
  out += '\0';  // the entries have no checksums: each frame has its own
  append_le32(out, kSeekFooterMagic);
  return out;
}

}  // namespace tq
