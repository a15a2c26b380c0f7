#include "capture/index/build.h"

#include "base/output_file.h"
#include "base/saturate.h"
#include "capture/bytes/seekable_zstd.h"
#include "capture/file_reader.h"
#include "capture/index/index_format.h"
#include "capture/index/key_filter.h"

namespace tq {
namespace {

// Large enough to compress well, and small enough for a lane to hold.
constexpr size_t kPackedFrameSize = 1 << 20;
// This keeps an index under 0.5% of its capture, however many hosts that has.
constexpr uint64_t kCaptureBytesForFilterByte = 210;
constexpr uint64_t kLeastFilterRoom = 64;
// An index is made in memory. Beyond this, the stretches of a file get no filters.
constexpr size_t kMostFilterBytes = 256 << 20;

// One pass over a file, which cuts it into stretches at the ends of blocks.
class IndexScan {
 public:
  IndexScan(const std::string& path, const IndexOptions& options, const SourceContext& context)
      : every_(options.every),
        keys_(options.keys),
        stop_(context.stop),
        input_memory_(context.budget),
        origins_(input_memory_),
        reader_(path, {input_memory_, origins_, context.report, context.stop, options.records},
                {std::clamp<size_t>(std::bit_floor(options.every / 4), 1024, kBlockSize), 8}) {}

  FileReader& reader() { return reader_; }

  IndexContents run() {
    if (keys_) index_.decoding = keys_->decoding();
    PacketBuffer buffer(input_memory_);
    while (!stop_.is_raised() && reader_.read(buffer)) {
      add(buffer.packets());
      // A stretch that must be read ends at once, so that what follows can still be passed over. So does the first,
      // which a search always reads.
      open_.must_read = reader_.take_saw_header();
      const bool is_first = index_.stretches.empty() && open_.packets > 0;
      if (open_.must_read || is_first || reader_.offset() - open_.end >= every_) close();
    }
    if (stop_.is_raised()) throw RunError(reader_.file().name() + ": interrupted; nothing was written");
    open_.must_read = reader_.is_damaged();
    if (open_.must_read || reader_.offset() > open_.end) close();
    return std::move(index_);
  }

 private:
  void add(std::span<Packet> packets) {
    for (const Packet& packet : packets) {
      clock_ = std::max(clock_, packet.ts);
      open_.earliest = std::min(open_.earliest, packet.ts);
      open_.latest = std::max(open_.latest, packet.ts);
      open_.most_behind = std::max(open_.most_behind, saturated_subtract(clock_, packet.ts));
      open_.last_time = packet.ts;
      open_.wire_bytes += packet.len;
    }
    open_.packets += packets.size();
    if (keys_) keys_->add(packets);
  }

  void close() {
    const uint64_t start = std::exchange(open_.end, reader_.offset());
    const auto keys = keys_ ? keys_->take() : std::nullopt;
    const size_t room = std::max((open_.end - start) / kCaptureBytesForFilterByte, kLeastFilterRoom);
    index_.add(open_, keys && index_.filters.size() < kMostFilterBytes ? make_key_filter(*keys, room) : "");
    open_ = {.end = open_.end, .packets = open_.packets, .last_time = open_.last_time, .wire_bytes = open_.wire_bytes};
  }

  uint64_t every_;
  KeyFinder* keys_;
  IndexContents index_;
  Stretch open_;  // its end is that of the one before
  int64_t clock_ = kLongAgo;
  const StopSignal& stop_;
  InputMemory input_memory_;
  Origins origins_;
  FileReader reader_;
};

// Cuts the bytes into frames of one size.
class FramePacker {
 public:
  explicit FramePacker(ByteWriter& out) : out_(out) {}

  void add(Bytes bytes) {
    while (!bytes.empty()) {
      const Bytes part = bytes.first(kPackedFrameSize - pending_.size());
      pending_ += part.text();
      bytes = bytes.from(part.size);
      if (pending_.size() == kPackedFrameSize) write_frame();
    }
  }
  void finish(std::string_view index) {
    if (!pending_.empty()) write_frame();
    out_.append(seekable_zstd_trailer(std::move(frames_), index));
  }

 private:
  void write_frame() {
    const std::string_view frame = compress_frame(pending_);
    out_.append(frame);
    frames_.push_back({static_cast<uint32_t>(frame.size()), static_cast<uint32_t>(pending_.size())});
    pending_.clear();
  }

  ByteWriter& out_;
  std::string pending_;
  std::vector<FrameSizes> frames_;
};

}  // namespace

void write_index(const std::string& path, const IndexOptions& options, const SourceContext& context) {
  IndexScan scan(path, options, context);
  const InputFile& file = scan.reader().file();
  if (file.is_stream() || path == "-") throw RunError(file.name() + ": only a regular file can have an index");
  const FileIdentity identity = FileIdentity::of(file);
  OutputFile out(path + std::string(CaptureIndex::kSuffix));
  out.append(scan.run().serialize(identity, options.records));
  out.commit();
}

void write_packed(const std::string& path, const std::string& output, const IndexOptions& options,
                  const SourceContext& context) {
  IndexScan scan(path, options, context);
  OutputFile out(output, {.is_verbatim = true});
  FramePacker packer(out);
  scan.reader().on_block = [&packer](Bytes bytes) { packer.add(bytes); };
  packer.finish(scan.run().serialize({}, options.records));
  out.commit();
}

}  // namespace tq
