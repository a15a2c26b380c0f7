// Reads one input from start to end: it joins blocks, frames them, follows the index, and reports damage.
#pragma once

#include "capture/index/capture_index.h"
#include "capture/packet_buffer.h"

namespace tq {

// What the readers of a run share.
struct ReadContext {
  InputMemory& input_memory;
  Origins& origins;
  Report& report;
  const StopSignal& stop;
  const RecordFormat* records = nullptr;
  TimeRange range;                      // packets outside it may be skipped
  const IndexSearch* search = nullptr;  // and so may those that this does not want
  // Of one input: its rows, if it holds those, and what has been read of it.
  const RowInput* rows = nullptr;
  PeekedStream* peeked = nullptr;
};

class FileReader {
 public:
  // Throws RunError.
  FileReader(const std::string& path, const ReadContext& context, const BlockOptions& options);

  // Fills `buffer` with the next packets, which may be none, numbered within the file. `preloaded` says what its block
  // already holds. Returns false at the end. Throws ForeignFileError or RunError; damage is a warning, and the end.
  bool read(PacketBuffer& buffer, const BlockAddress& preloaded = {});
  // Where read() will go on, if the input can seek.
  BlockAddress next_block() const;

  const InputFile& file() const { return *file_; }
  bool is_compressed_stream() const { return blocks_->is_compressed() && !blocks_->end_of_block(0); }
  // Of the next record, in the decompressed input.
  uint64_t offset() const { return offset_; }
  // Whether what was read since the last call holds something that must not be skipped.
  bool take_saw_header() { return framer_ && std::exchange(framer_->saw_header, false); }
  bool is_damaged() const { return is_damaged_; }
  // Says that no packet of another file comes between those of this one that are no later than `time`.
  void set_alone_until(int64_t time) { alone_until_ = time; }
  // Called with each block as it is loaded.
  std::function<void(Bytes)> on_block;

 private:
  std::optional<CaptureIndex::Jump> next_jump() const;
  bool skip_by_index(PacketBuffer& buffer);
  void frame(PacketBuffer& buffer, bool is_last);
  void decode_rows(std::optional<Bytes> block, PacketBuffer& buffer);
  void finish();
  void report_damage(const std::string& what);
  std::string place() const;

  ReadContext context_;
  std::shared_ptr<InputFile> file_;
  std::shared_ptr<Blocks> blocks_;
  std::optional<CaptureIndex> index_;
  std::unique_ptr<Framer> framer_;
  uint64_t offset_ = 0;    // of the next record
  uint64_t position_ = 0;  // of the next block
  std::string tail_;       // the bytes between the two
  InputReservation tail_reservation_;
  uint64_t count_ = 0;
  uint64_t wire_bytes_ = 0;
  int64_t alone_until_ = TimeRange{}.to;
  bool has_more_rows_ = false;
  bool has_ended_ = false;
  bool is_damaged_ = false;
};

}  // namespace tq
