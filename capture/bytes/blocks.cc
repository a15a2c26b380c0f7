#include "capture/bytes/blocks.h"

#include <fmt/core.h>

#include "base/ciphers.h"
#include "base/spill_list.h"
#include "capture/bytes/decoder.h"
#include "capture/bytes/read_ahead.h"
#include "capture/bytes/seekable_zstd.h"

namespace tq {
namespace {

class PlainBlocks final : public Blocks {
 public:
  PlainBlocks(std::shared_ptr<InputFile> file, size_t block_size, Report& report)
      : file_(std::move(file)),
        block_size_(file_->is_stream() ? block_size : std::min(block_size, round_up(file_->size(), 4096))),
        report_(report) {}

  void load(uint64_t offset, Block& block) override {
    uint8_t* room = block.prepare(block_size_);
    if (file_->is_stream()) {
      block.fill(position_, file_->read(room, block_size_));
      position_ = block.end_offset();
    } else {
      block.fill(offset, file_->read_at(offset, room, block_size_ - offset % block_size_));
      report_.bytes_read += block.bytes().size;
    }
  }
  std::optional<uint64_t> end_of_block(uint64_t offset) const override {
    if (file_->is_stream()) return {};
    return round_up(offset + 1, block_size_);
  }
  bool would_wait() override { return file_->would_wait(); }
  bool is_compressed() const override { return false; }

 private:
  std::shared_ptr<InputFile> file_;
  size_t block_size_;
  Report& report_;
  uint64_t position_ = 0;
};

// Any number of compressed members, one after another, perhaps with zeros between them.
class DecodedBlocks final : public Blocks {
 public:
  DecodedBlocks(std::shared_ptr<InputFile> file, const Compression& compression, size_t block_size,
                InputMemory& input_memory)
      : file_(std::move(file)),
        compression_(compression),
        decoder_(compression.make_decoder()),
        block_size_(block_size),
        purpose_("decompressing " + file_->name()),
        largest_eager_reservation_(input_memory.limit() / 4),
        stored_(input_memory),
        reservation_(input_memory) {}

  void load(uint64_t, Block& block) override {
    uint8_t* const start = block.prepare(block_size_);
    std::span<uint8_t> room(start, block_size_);
    while (!room.empty() && damage_.empty()) {
      if (input_.empty() && is_drained_ && ((room.size() < block_size_ && file_->would_wait()) || !refill())) break;
      step(room);
    }
    block.fill(produced_, block_size_ - room.size());
    produced_ = block.end_offset();
    if (block.bytes().empty() && !damage_.empty()) throw DamageError(damage_);
  }
  bool would_wait() override { return input_.empty() && is_drained_ && file_->would_wait(); }

 private:
  bool refill() {
    uint8_t* room = stored_.prepare(block_size_);
    input_ = {room, file_->read(room, block_size_)};
    consumed_ += input_.size;
    if (input_.empty() && !is_between_members_) {
      damage_ = fmt::format("the {} stream is cut short at byte {}", compression_.name, consumed_);
    }
    return !input_.empty();
  }

  void step(std::span<uint8_t>& room) {
    while (is_between_members_ && !input_.empty() && input_[0] == 0) input_ = input_.from(1);
    if (is_between_members_ && input_.empty()) return;
    try {
      is_between_members_ = decoder_->decode(input_, room);
    } catch (const DamageError& error) {
      damage_ = fmt::format("the {} stream is damaged near byte {} ({})", compression_.name, consumed_ - input_.size,
                            error.what());
    }
    is_drained_ = is_between_members_ || !room.empty();
    // A huge window becomes resident only as it fills, and a short stream never fills it.
    const size_t memory = decoder_->memory();
    reservation_.grow_to(
        memory <= largest_eager_reservation_ ? memory : std::min<size_t>(memory, produced_ + (2 << 20)), purpose_);
  }

  std::shared_ptr<InputFile> file_;
  const Compression& compression_;
  std::unique_ptr<Decoder> decoder_;
  size_t block_size_;
  std::string purpose_;
  size_t largest_eager_reservation_;
  Block stored_;
  InputReservation reservation_;
  Bytes input_;
  uint64_t consumed_ = 0;
  uint64_t produced_ = 0;
  bool is_between_members_ = true;
  bool is_drained_ = true;  // the decoder holds no output back
  std::string damage_;
};

// What other blocks gave, read back from a temporary file. A pcapng file may hold secrets, so it is encrypted there.
class UnpackedBlocks final : public Blocks {
 public:
  UnpackedBlocks(Blocks& source, SpillFile& file, InputMemory& input_memory) : file_(file), reservation_(input_memory) {
    try {
      Block block(input_memory);
      for (source.load(0, block); !block.bytes().empty(); source.load(block.end_offset(), block)) {
        is_hidden_ |= block.end_offset() == block.bytes().size && block.bytes().text().starts_with("\n\r\r\n");
        pieces_.append(file_, is_hidden_ ? Bytes::of(hidden(block.bytes())) : block.bytes());
        reservation_.grow_to(pieces_.memory());
      }
    } catch (const DamageError& error) {
      damage_ = error.what();
    }
  }

  void load(uint64_t, Block& block) override {
    std::string bytes;
    if (!pieces_.read(file_, bytes) && !damage_.empty()) throw DamageError(damage_);
    if (is_hidden_ && !bytes.empty()) {
      reveal_secret({reinterpret_cast<uint8_t*>(bytes.data()), bytes.size()});
      bytes.resize(bytes.size() - bytes.back());
    }
    std::ranges::copy(bytes, block.prepare(std::max<size_t>(bytes.size(), 1)));
    block.fill(position_, bytes.size());
    position_ = block.end_offset();
  }

 private:
  // Each byte of the padding is its size.
  static std::string hidden(Bytes bytes) {
    const size_t padding = kAesBlockSize - bytes.size % kAesBlockSize;
    std::string text = std::string(bytes.text()).append(padding, static_cast<char>(padding));
    hide_secret({reinterpret_cast<uint8_t*>(text.data()), text.size()});
    return text;
  }

  SpillFile& file_;
  InputReservation reservation_;
  SpillList pieces_;
  bool is_hidden_ = false;
  uint64_t position_ = 0;
  std::string damage_;
};

// Both zstd and lz4 may start with frames that are to be skipped, so only what follows those tells them apart.
const Compression* compression_of(InputFile& file) {
  constexpr size_t kMostPeeked = 1 << 20;
  const auto bytes_at = [&file](size_t at) {
    if (!file.is_stream()) return file.read_at(at, 8);
    const std::string_view start = at < kMostPeeked ? file.peek(at + 8) : "";
    return std::string(start.substr(std::min(at, start.size())));
  };
  const Compression* const first = find_compression(file.peek(kCompressionMagicSize));
  if (!first) return nullptr;
  size_t at = 0;
  while (const size_t size = skippable_frame_size(bytes_at(at))) at += size;
  const Compression* const later = find_compression(bytes_at(at));
  return later && later->name == "lz4" ? later : first;
}

}  // namespace

std::shared_ptr<Blocks> open_blocks(std::shared_ptr<InputFile> file, const BlockOptions& options,
                                    InputMemory& input_memory, Report& report) {
  const Compression* compression = compression_of(*file);
  if (!compression) return std::make_shared<PlainBlocks>(std::move(file), options.block_size, report);
  if (options.unpack_to) {
    DecodedBlocks decoded(file, *compression, options.block_size, input_memory);
    return std::make_shared<UnpackedBlocks>(decoded, *options.unpack_to, input_memory);
  }
  if (auto seekable = open_seekable_zstd(file, input_memory, report)) return seekable;
  auto decoded = std::make_shared<DecodedBlocks>(file, *compression, options.block_size, input_memory);
  if (options.blocks_ahead == 0) return decoded;
  return read_ahead(std::move(decoded), std::move(file), options.blocks_ahead, input_memory);
}

}  // namespace tq
