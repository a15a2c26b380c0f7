// The bytes of one input, decompressed, a block at a time.
#pragma once

#include <optional>
#include <stdexcept>

#include "base/spill_file.h"
#include "capture/bytes/block.h"
#include "capture/bytes/input_file.h"

namespace tq {

// Compressed data is cut short or corrupt. Everything before it has been delivered.
class DamageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct FileExtent {
  uint64_t offset = 0;
  uint64_t size = 0;
};

class Blocks {
 public:
  virtual ~Blocks() = default;

  // Loads the block that holds `offset`; it is empty at the end. An input that cannot seek gives its next block
  // instead. Throws DamageError or RunError.
  virtual void load(uint64_t offset, Block& block) = 0;
  // Where the block that holds `offset` ends, if the input can seek. Then, and only then, load() is thread-safe.
  virtual std::optional<uint64_t> end_of_block(uint64_t /*offset*/) const { return {}; }
  // Whether the next load() may wait for a writer.
  virtual bool would_wait() { return false; }
  virtual bool is_compressed() const { return true; }
  // Where `tq pack` stored its index in the file.
  virtual std::optional<FileExtent> embedded_index() const { return {}; }
};

// Small enough that a block and its packets stay in a core's second-level cache.
constexpr size_t kBlockSize = 256 << 10;

struct BlockOptions {
  size_t block_size = kBlockSize;
  // If not 0, a compressed stream is decoded on another thread, up to this many blocks ahead.
  size_t blocks_ahead = 0;
  // If set, a compressed file is decoded at once to there, so that no decoder is kept for it.
  SpillFile* unpack_to = nullptr;
};

// Tells the compression from the content.
std::shared_ptr<Blocks> open_blocks(std::shared_ptr<InputFile> file, const BlockOptions& options,
                                    InputMemory& input_memory, Report& report);

}  // namespace tq
