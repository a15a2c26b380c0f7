#include "capture/file_reader.h"

#include <fmt/core.h>

namespace tq {

FileReader::FileReader(const std::string& path, const ReadContext& context, const BlockOptions& options)
    : context_(context),
      file_(std::make_shared<InputFile>(path, context.report, context.stop, context.peeked)),
      blocks_(open_blocks(file_, options, context.input_memory, context.report)),
      tail_reservation_(context.input_memory) {
  if (context.rows) {
    framer_ = make_row_framer(*context.rows, {file_->name(), context.origins, context.report}, context.input_memory);
    return;
  }
  if (context.records) framer_ = make_record_framer(*context.records, {file_->name(), context.origins, context.report});
  if ((context.range.is_bounded() || context.search) && !file_->is_stream()) {
    index_ = CaptureIndex::find(*file_, *blocks_, {context.records, context.range, context.search}, context.report);
  }
}

BlockAddress FileReader::next_block() const {
  if (has_ended_ || has_more_rows_ || !blocks_->end_of_block(position_) || next_jump()) return {};
  return {blocks_, position_};
}

bool FileReader::read(PacketBuffer& buffer, const BlockAddress& preloaded) {
  buffer.clear(count_);
  if (has_ended_) return false;
  if (skip_by_index(buffer)) return true;
  if (has_more_rows_) {
    decode_rows(std::nullopt, buffer);
    return true;
  }
  try {
    if (preloaded.blocks != blocks_ || preloaded.offset != position_) blocks_->load(position_, buffer.block);
  } catch (const DamageError& error) {
    if (!context_.stop.is_raised()) report_damage(error.what());
    return false;
  }
  const bool is_last = buffer.block.bytes().empty();
  if (!is_last) {
    if (on_block) on_block(buffer.block.bytes());
    position_ = buffer.block.end_offset();
    buffer.block.drop_before(offset_);
  } else if (context_.stop.is_raised()) {
    return false;
  }
  buffer.flush = blocks_->would_wait();
  context_.rows ? decode_rows(buffer.block.bytes(), buffer) : frame(buffer, is_last);
  if (is_last && !has_ended_) finish();
  return true;
}

void FileReader::decode_rows(std::optional<Bytes> block, PacketBuffer& buffer) {
  has_more_rows_ = framer_->decode(block, buffer);
  offset_ = position_;
  count_ = buffer.room.number;
  if (!framer_->damage.empty()) report_damage(framer_->damage);
}

std::optional<CaptureIndex::Jump> FileReader::next_jump() const {
  const auto jump = index_ ? index_->jump_from(offset_, alone_until_) : std::nullopt;
  return jump && jump->offset >= position_ && jump->packets_before >= count_ ? jump : std::nullopt;
}

bool FileReader::skip_by_index(PacketBuffer& buffer) {
  const auto jump = next_jump();
  if (!jump) return false;
  buffer.skipped = jump->packets_before - count_;
  buffer.skipped_until = jump->latest_time;
  if (jump->is_in_range) {
    buffer.clock_after = jump->latest_time;
    context_.search->passed_over += buffer.skipped;
    context_.report.packets += buffer.skipped;
    context_.report.bytes += jump->wire_bytes_before - wire_bytes_;
  }
  count_ = jump->packets_before;
  wire_bytes_ = jump->wire_bytes_before;
  framer_->last_time = jump->last_time;
  offset_ = jump->offset;
  if (jump->is_end || blocks_->end_of_block(offset_)) position_ = offset_;
  has_ended_ = jump->is_end;
  tail_.clear();
  return true;
}

void FileReader::frame(PacketBuffer& buffer, bool is_last) {
  // A record of many blocks is gathered without copying it again for each.
  if (framer_ && !is_last && tail_.size() + buffer.block.bytes().size < framer_->wanted) {
    tail_reservation_.grow_to(2 * framer_->wanted);
    tail_ += buffer.block.bytes().text();
    return;
  }
  buffer.block.prepend(Bytes::of(tail_));
  Bytes bytes = buffer.block.bytes();
  if (!framer_) framer_ = detect_format(bytes, is_last, {file_->name(), context_.origins, context_.report});
  while (framer_ && !bytes.empty() && framer_->damage.empty()) {
    const size_t size = buffer.frame(*framer_, bytes);
    if (size == 0) break;
    offset_ += size;
    bytes = bytes.from(size);
  }
  count_ = buffer.room.number;
  wire_bytes_ += buffer.room.wire_bytes;
  tail_ = bytes.text();
  if (framer_ && !framer_->damage.empty()) report_damage(fmt::format("damaged at {}: {}", place(), framer_->damage));
}

void FileReader::finish() {
  has_ended_ = true;
  if (offset_ > position_) {
    offset_ = position_;
    report_damage(fmt::format("cut short at {}, inside a block", place()));
  } else if (!tail_.empty() && !framer_->accept_tail(Bytes::of(tail_))) {
    report_damage(fmt::format("cut short: the record at {} is unfinished", place()));
  } else if (!blocks_->is_compressed() && !file_->is_stream() && position_ < file_->size()) {
    report_damage(fmt::format("cut short at {} while it was being read", place()));
  }
}

std::string FileReader::place() const {
  return fmt::format("byte {}{}", offset_, blocks_->is_compressed() ? " of the decompressed data" : "");
}

void FileReader::report_damage(const std::string& what) {
  has_ended_ = is_damaged_ = true;
  context_.report.input_incomplete = true;
  context_.report.warn(
      fmt::format("{}: {}; {} before it", file_->name(), what,
                  fmt::format("{} {}{}", count_, context_.rows ? "row" : "packet", count_ == 1 ? " comes" : "s come")));
}

}  // namespace tq
