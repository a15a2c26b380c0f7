// Many inputs as one stream in time order.
//
// Each file is looked at once for its first time, and opened again when the merge reaches that. While only one is
// open, as with rotated files, its blocks pass through untouched. Packets are copied only where files overlap.
// If memory allows, the next few compressed files are opened early, so that they are decoded in parallel.
// Where very many overlap, each gets a small buffer, and compressed ones are decoded to a temporary file instead.
#pragma once

#include "capture/file_reader.h"
#include "capture/input_paths.h"

namespace tq {

class Merge {
 public:
  // Throws RunError for a file that cannot be opened or, unless it was found in a folder, is no capture.
  Merge(const std::vector<InputPath>& inputs, const ReadContext& context, size_t threads, const std::string& temp_dir);

  // What to set aside for the files that overlap.
  size_t overlap_memory() const { return overlap_memory_; }

  // As FileReader::read(), with packets numbered across the inputs.
  bool read(PacketBuffer& buffer, const BlockAddress& preloaded);
  BlockAddress next_block() const;

  // What the start of each input described, without repeats.
  const std::vector<Origin>& first_origins() const { return first_origins_; }

 private:
  // Earlier times go first, and of equal times the earlier argument.
  using Rank = std::pair<int64_t, size_t>;

  struct Cursor {
    FileReader reader;
    PacketBuffer buffer;
    size_t order = 0;
    size_t next = 0;

    bool is_exhausted() { return buffer.skipped == 0 && next == buffer.count(); }
    Rank rank() { return {buffer.skipped ? buffer.skipped_until : buffer.time_of(next), order}; }
    // Reads on until it has packets. Returns false at the end.
    bool refill();
  };
  struct Waiting {
    Rank rank;
    std::string path;
    uint64_t size = 0;  // when the inputs were listed
    bool is_compressed_stream = false;
    std::unique_ptr<Cursor> cursor;  // if it is open already
  };

  void survey(const InputPath& input, size_t order, bool keep_open);
  void plan_early_opening();
  BlockOptions usual_options(size_t order);
  ReadContext context_for(size_t order, ReadContext context) const;
  std::unique_ptr<Cursor> open(const std::string& path, size_t order, const BlockOptions& options) const;
  std::unique_ptr<Cursor> reopen(const Waiting& file, const BlockOptions& options) const;
  void admit_next();
  int64_t alone_until(const Cursor& cursor) const;
  void push(std::unique_ptr<Cursor> cursor);
  bool pass_through(PacketBuffer& buffer, const BlockAddress& preloaded);
  bool hand_over_first(PacketBuffer& buffer);
  void interleave(PacketBuffer& buffer);

  const std::vector<InputPath>& inputs_;
  ReadContext context_;
  size_t threads_;
  bool is_single_;
  size_t overlap_memory_ = 0;
  size_t crowded_block_size_ = 0;
  size_t roomy_memory_ = 0;  // while the input uses less, a file may have large buffers and a decoder
  SpillFile unpacked_;
  size_t early_files_ = 0;
  size_t early_blocks_ = 0;  // decoded ahead, for each of those
  std::vector<Origin> first_origins_;
  std::vector<Waiting> waiting_;               // the earliest last
  std::vector<std::unique_ptr<Cursor>> heap_;  // open files with packets in hand
  std::unique_ptr<Cursor> spent_;              // an open file with none
  uint64_t count_ = 0;
};

}  // namespace tq
