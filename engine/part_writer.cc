// Writes the file of a partial state, which part_file.h describes.
#include "base/hash.h"
#include "engine/part_file.h"
#include "types/cell_ops.h"

namespace tq {
namespace {

constexpr size_t kPartFrameSize = 256 << 10;

// Notes the span of time that passes through it.
class SpanSource final : public LeafSource {
 public:
  SpanSource(std::unique_ptr<PacketSource> inner, const std::string& name, Share share)
      : inner_(std::move(inner)), leaf_{hash_bytes(Bytes::of(name), share.index), share} {}

  std::unique_ptr<Lane> open_lane() override { return std::make_unique<SpanLane>(*this); }
  void stop() override { inner_->stop(); }
  std::vector<Origin> first_origins() const override { return inner_->first_origins(); }
  int64_t first_time() const override { return inner_->first_time(); }
  bool was_cut_off() const override { return inner_->was_cut_off(); }
  std::vector<PartLeaf> leaves() const override {
    PartLeaf leaf = leaf_;
    leaf.id = hash_word(leaf.earliest, hash_word(leaf.latest, leaf.id));
    return {leaf};
  }

 private:
  class SpanLane final : public Lane {
   public:
    explicit SpanLane(SpanSource& source) : source_(source), inner_(source.inner_->open_lane()) {}
    std::optional<Chunk> next() override {
      const std::optional<Chunk> chunk = inner_->next();
      if (!chunk || chunk->packets.empty()) return chunk;
      const auto [earliest, latest] = std::ranges::minmax_element(chunk->packets, {}, &Packet::ts);
      const std::lock_guard lock(source_.mutex_);
      source_.leaf_.earliest = std::min(source_.leaf_.earliest, earliest->ts);
      source_.leaf_.latest = std::max(source_.leaf_.latest, latest->ts);
      return chunk;
    }
    void release() override { inner_->release(); }

   private:
    SpanSource& source_;
    std::unique_ptr<Lane> inner_;
  };

  std::unique_ptr<PacketSource> inner_;
  std::mutex mutex_;
  PartLeaf leaf_;
};

}  // namespace

std::unique_ptr<LeafSource> as_leaf(std::unique_ptr<PacketSource> packets, const std::string& name, Share share) {
  return std::make_unique<SpanSource>(std::move(packets), name, share);
}

class PartWriter::CutSink final : public Sink {
 public:
  CutSink(PartWriter& writer, size_t cut) : writer_(writer), cut_(cut) {}

  void write(std::span<const Column> columns, Rows rows) override {
    for (const Row row : rows) {
      row_.clear();
      for (const Column& column : columns) {
        cell_.clear();
        if (!column.nulls[row]) write_cell(column.type, column.cell(row), cell_);
        write_varint(column.nulls[row] ? 0 : cell_.size() + 1, row_);
        row_ += cell_;
      }
      write_varint(cut_, writer_.rows_);
      write_varint(row_.size(), writer_.rows_);
      writer_.rows_ += row_;
      if (writer_.rows_.size() >= kPartFrameSize) writer_.write_frame();
    }
  }

 private:
  PartWriter& writer_;
  size_t cut_;
  std::string row_;
  std::string cell_;
};

PartWriter::PartWriter(const std::string& path, size_t cuts) : file_(path, {.is_verbatim = true}) {
  file_.append(kPartMagic);
  file_.append_raw(kPartVersion);
  for (size_t cut = 0; cut < cuts; ++cut) sinks_.push_back(std::make_unique<CutSink>(*this, cut));
}

PartWriter::~PartWriter() = default;

std::vector<Sink*> PartWriter::sinks() const {
  std::vector<Sink*> sinks;
  for (const auto& sink : sinks_) sinks.push_back(sink.get());
  return sinks;
}

void PartWriter::write_frame() {
  if (rows_.size() > INT32_MAX) throw RunError(file_.path() + ": the state of one group is over 2 GiB");
  const std::string_view frame = compress_frame(rows_, 1);
  file_.append_raw(static_cast<uint32_t>(frame.size()));
  file_.write_through(frame);
  rows_.clear();
}

void PartWriter::finish(uint64_t fingerprint, const std::vector<PartLeaf>& leaves, const RunReport& report) {
  if (!rows_.empty()) write_frame();
  const bool is_incomplete = report.is_input_incomplete || !report.undecoded.empty() || !report.evicted.empty() ||
                             !report.dropped.empty() || !report.flow_losses.empty();
  const PartSummary summary{fingerprint,
                            report.packets,
                            report.bytes,
                            report.kernel_drops,
                            report.interface_drops,
                            report.late,
                            report.overflows,
                            report.incomplete_messages,
                            is_incomplete,
                            leaves.size()};
  std::string trailer(reinterpret_cast<const char*>(leaves.data()), leaves.size() * sizeof(PartLeaf));
  trailer.append(reinterpret_cast<const char*>(&summary), sizeof summary);
  file_.append(trailer);
  file_.append_raw(hash_bytes(Bytes::of(trailer), 0));
  file_.commit();
}

}  // namespace tq
