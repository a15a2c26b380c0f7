#include "capture/index/build.h"

#include "base/output_file.h"
#include "capture/bytes/seekable_zstd.h"
#include "capture/file_reader.h"

namespace tq {
namespace {

// Large enough to compress well, and small enough for a lane to hold.
constexpr size_t kPackedFrameSize = 1 << 20;

// One pass over a file, which cuts it into stretches at the ends of blocks.
class IndexScan {
 public:
  IndexScan(const std::string& path, const IndexOptions& options, const SourceContext& context)
      : every_(options.every),
        stop_(context.stop),
        input_memory_(context.budget),
        origins_(input_memory_),
        reader_(path, {input_memory_, origins_, context.report, context.stop, options.records},
                {std::clamp<size_t>(std::bit_floor(options.every / 4), 1024, kBlockSize), 8}) {}

  FileReader& reader() { return reader_; }

  std::vector<Stretch> run() {
    std::vector<Stretch> stretches;
    Stretch open;
    const auto close = [&] {
      open.end = reader_.offset();
      stretches.push_back(open);
      open = {.end = open.end, .packets = open.packets, .last_time = open.last_time};
    };
    PacketBuffer buffer(input_memory_);
    while (!stop_.is_raised() && reader_.read(buffer)) {
      for (const Packet& packet : buffer.packets()) {
        open.earliest = std::min(open.earliest, packet.ts);
        open.latest = std::max(open.latest, packet.ts);
        open.last_time = packet.ts;
      }
      open.packets += buffer.packets().size();
      // A stretch that must be read ends at once, so that what follows can still be passed over.
      open.must_read = reader_.take_saw_header();
      if (open.must_read || reader_.offset() - open.end >= every_) close();
    }
    if (stop_.is_raised()) throw RunError(reader_.file().name() + ": interrupted; nothing was written");
    open.must_read = reader_.is_damaged();
    if (open.must_read || reader_.offset() > open.end) close();
    return stretches;
  }

 private:
  uint64_t every_;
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
  OutputFile out(path + std::string(TimeIndex::kSuffix));
  out.append(TimeIndex::serialize(scan.run(), identity, options.records));
  out.commit();
}

void write_packed(const std::string& path, const std::string& output, const IndexOptions& options,
                  const SourceContext& context) {
  IndexScan scan(path, options, context);
  OutputFile out(output, {.is_verbatim = true});
  FramePacker packer(out);
  scan.reader().on_block = [&packer](Bytes bytes) { packer.add(bytes); };
  packer.finish(TimeIndex::serialize(scan.run(), {}, options.records));
  out.commit();
}

}  // namespace tq
