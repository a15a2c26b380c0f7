#include "capture/merge.h"

#include <fmt/core.h>

#include "base/saturate.h"
#include "capture/formats/foreign_file.h"

namespace tq {
namespace {

constexpr size_t kSurveyBlockSize = 4 << 10;
// Beyond this many open files, each gets a small buffer and no thread.
constexpr size_t kFewOpenFiles = 8;
constexpr size_t kCrowdedBlockSize = 16 << 10;
constexpr size_t kSmallestBlockSize = 1 << 10;
// What an open file takes for each byte of its block: headroom, and the packets of small records.
constexpr size_t kMemoryForBlockByte = 7;
constexpr size_t kSpareMemory = 2 << 20;
// A raw record can be far smaller than what is kept about it, so a block holds only about so many.
constexpr size_t kRecordsInBlock = 4096;
constexpr size_t kSmallRecordSize = 16;
constexpr size_t kBlocksAhead = 8;
constexpr size_t kEarlyBytesPerThread = 64 << 20;

constexpr auto kRanksLater = [](const auto& a, const auto& b) { return a->rank() > b->rank(); };

}  // namespace

bool Merge::Cursor::refill() {
  while (is_exhausted()) {
    next = 0;
    if (!reader.read(buffer)) return false;
  }
  return true;
}

Merge::Merge(const std::vector<InputPath>& inputs, const ReadContext& context, size_t threads,
             const std::string& temp_dir)
    : inputs_(inputs),
      context_(context),
      threads_(threads),
      is_single_(inputs.size() == 1),
      unpacked_(temp_dir, context.report) {
  // Whether files overlap is not known until they are read, so there is room for all to do so.
  const size_t limit = context.input_memory.limit();
  const size_t share = limit / 3 / std::max<size_t>(inputs.size(), 1);
  crowded_block_size_ = std::bit_floor(std::clamp(share / kMemoryForBlockByte, kSmallestBlockSize, kCrowdedBlockSize));
  if (!is_single_)
    overlap_memory_ = kSpareMemory + std::min(inputs.size() * crowded_block_size_ * kMemoryForBlockByte, limit / 3);
  roomy_memory_ = limit / 8;
  size_t skipped = 0;
  for (size_t i = 0; i < inputs.size() && !context.stop.is_raised(); ++i) {
    const InputPath& input = inputs[i];
    try {
      survey(input, i, is_single_ || input.is_stream);
    } catch (const ForeignFileError& error) {
      if (++skipped == inputs.size()) throw;
      // Rotation leaves empty files, and folders hold notes. Any other is a capture whose start is damaged.
      const bool is_empty = input.size == 0 && !input.is_stream;
      const bool is_note = input.is_in_folder && input.path.find(".pcap", input.path.rfind('/')) == std::string::npos;
      if (!is_empty && !is_note) context.report.input_incomplete = true;
      context.report.warn(error.as_skipped());
    }
  }
  std::ranges::sort(waiting_, std::greater(), &Waiting::rank);
  if (threads > 1 && !context.range.is_bounded() &&
      std::ranges::count(waiting_, true, &Waiting::is_compressed_stream) > 1) {
    plan_early_opening();
  }
}

void Merge::plan_early_opening() {
  const size_t share = std::min(context_.input_memory.limit() / 8, threads_ * kEarlyBytesPerThread);
  // The survey has shown what the largest decoder takes.
  const size_t decoder = context_.input_memory.held() + 4 * kBlockSize;
  const size_t files = std::min(threads_, share / (decoder + 4 * kBlocksAhead * kBlockSize));
  if (files < 2) return;
  context_.input_memory.hold(share);
  roomy_memory_ += share;
  early_files_ = files - 1;
  early_blocks_ = (share / files - decoder) / (kBlockSize + kBlockSize / 16);
}

void Merge::survey(const InputPath& input, size_t order, bool keep_open) {
  Report unheard;
  Origins passing(context_.input_memory);
  const Origins& origins = keep_open ? context_.origins : passing;
  const size_t known = origins.all().size();
  std::unique_ptr<Cursor> cursor;
  if (keep_open) {
    cursor = open(input.path, order, usual_options(order));
  } else {
    const ReadContext quiet{context_.input_memory, passing, unheard, context_.stop, context_.records};
    cursor.reset(new Cursor{
        {input.path, context_for(order, quiet), {kSurveyBlockSize}}, PacketBuffer(context_.input_memory), order});
  }
  const bool has_packets = cursor->refill();
  for (size_t i = known; i < origins.all().size(); ++i) {
    const Origin& origin = origins.all()[i];
    const auto is_alike = [&](const Origin& other) {
      return other.link_type == origin.link_type && other.nanoseconds == origin.nanoseconds &&
             other.snap_length >= origin.snap_length &&
             other.secrets_before >= std::min<size_t>(origin.secrets_before, 1);
    };
    if (!origin.row_input && std::ranges::none_of(first_origins_, is_alike)) first_origins_.push_back(origin);
  }
  // A file without packets is still read, for its warnings.
  const Rank rank = has_packets ? cursor->rank() : Rank{TimeRange{}.from, order};
  const bool is_compressed_stream = cursor->reader.is_compressed_stream();
  waiting_.push_back({rank, input.path, input.is_stream ? 0 : input.size, is_compressed_stream,
                      keep_open ? std::move(cursor) : nullptr});
}

ReadContext Merge::context_for(size_t order, ReadContext context) const {
  context.rows = inputs_[order].rows;
  context.peeked = inputs_[order].peeked.get();
  return context;
}

BlockOptions Merge::usual_options(size_t order) {
  BlockOptions options;
  const bool is_short_of_memory = !heap_.empty() && context_.input_memory.used() > roomy_memory_;
  if (heap_.size() >= kFewOpenFiles || is_short_of_memory) {
    options.block_size = crowded_block_size_;
    if (is_short_of_memory) options.unpack_to = &unpacked_;
  } else if (heap_.size() < threads_) {
    options.blocks_ahead = kBlocksAhead;
  }
  if (inputs_[order].rows) options.block_size = std::min(options.block_size, kSmallRecordSize * kRecordsInBlock);
  if (context_.records) {
    const size_t record_size = context_.records->fixed_size ? context_.records->fixed_size : kSmallRecordSize;
    options.block_size = std::min(options.block_size, std::bit_floor(record_size) * kRecordsInBlock);
  }
  return options;
}

std::unique_ptr<Merge::Cursor> Merge::open(const std::string& path, size_t order, const BlockOptions& options) const {
  return std::unique_ptr<Cursor>(
      new Cursor{{path, context_for(order, context_), options}, PacketBuffer(context_.input_memory), order});
}

// Returns null if nothing is left of the file.
std::unique_ptr<Merge::Cursor> Merge::reopen(const Waiting& file, const BlockOptions& options) const {
  std::unique_ptr<Cursor> cursor = open(file.path, file.rank.second, options);
  const uint64_t size = cursor->reader.file().size();
  if (size >= file.size) return cursor;
  context_.report.input_incomplete = true;
  context_.report.warn(fmt::format("{}: shrank from {} to {} bytes before its turn came", file.path, file.size, size));
  return size > 0 ? std::move(cursor) : nullptr;
}

void Merge::admit_next() {
  Waiting next = std::move(waiting_.back());
  waiting_.pop_back();
  if (!next.cursor) next.cursor = reopen(next, usual_options(next.rank.second));
  for (size_t i = 0; i + heap_.size() < early_files_ && i < waiting_.size(); ++i) {
    Waiting& early = waiting_[waiting_.size() - 1 - i];
    if (early.cursor || !early.is_compressed_stream) continue;
    early.cursor = reopen(early, {.blocks_ahead = early_blocks_});
    if (!early.cursor) waiting_.erase(waiting_.end() - 1 - static_cast<ptrdiff_t>(i));
  }
  if (next.cursor) push(std::move(next.cursor));
}

// The latest time at which a packet of the cursor, which is not in the heap, goes before those of every other file.
int64_t Merge::alone_until(const Cursor& cursor) const {
  Rank other{kForever, SIZE_MAX};
  if (!heap_.empty()) other = heap_.front()->rank();
  if (!waiting_.empty()) other = std::min(other, waiting_.back().rank);
  return cursor.order < other.second ? other.first : saturated_subtract(other.first, 1);
}

void Merge::push(std::unique_ptr<Cursor> cursor) {
  cursor->reader.set_alone_until(alone_until(*cursor));
  if (!cursor->refill()) return;
  heap_.push_back(std::move(cursor));
  std::ranges::push_heap(heap_, kRanksLater);
}

BlockAddress Merge::next_block() const {
  return spent_ && heap_.empty() ? spent_->reader.next_block() : BlockAddress{};
}

bool Merge::read(PacketBuffer& buffer, const BlockAddress& preloaded) {
  if (spent_ && heap_.empty() && pass_through(buffer, preloaded)) return true;
  if (spent_) push(std::move(spent_));
  if (heap_.empty() && waiting_.empty()) return false;
  if (!hand_over_first(buffer)) interleave(buffer);
  return true;
}

// Returns false if the only open file has ended, or has reached the time at which another starts.
bool Merge::pass_through(PacketBuffer& buffer, const BlockAddress& preloaded) {
  spent_->reader.set_alone_until(alone_until(*spent_));
  if (!spent_->reader.read(buffer, preloaded)) {
    spent_.reset();
    return false;
  }
  if (is_single_) return true;
  const int64_t latest =
      buffer.renumber(count_ + buffer.skipped, buffer.skipped ? buffer.skipped_until : TimeRange{}.from);
  if (!waiting_.empty() && Rank{latest, spent_->order} > waiting_.back().rank) {
    std::swap(buffer, spent_->buffer);
    spent_->next = 0;
    return false;
  }
  count_ += buffer.skipped + buffer.count();
  return true;
}

// What the survey read of a single input needs no copying.
bool Merge::hand_over_first(PacketBuffer& buffer) {
  if (!is_single_ || waiting_.empty() || waiting_.back().cursor->buffer.skipped) return false;
  spent_ = std::move(waiting_.back().cursor);
  waiting_.clear();
  std::swap(buffer, spent_->buffer);
  spent_->buffer.clear();
  return true;
}

void Merge::interleave(PacketBuffer& buffer) {
  buffer.clear(count_);
  std::span<uint8_t> space;
  bool has_skipped = false;
  while (!context_.stop.is_raised()) {
    if (!waiting_.empty() && (heap_.empty() || waiting_.back().rank < heap_.front()->rank())) {
      admit_next();
      continue;
    }
    if (heap_.empty()) break;
    Cursor& cursor = *heap_.front();
    if (cursor.buffer.skipped) {
      has_skipped = true;
      buffer.room.number += std::exchange(cursor.buffer.skipped, 0);
      buffer.clock_after = cursor.buffer.clock_after;
    } else {
      const Packet& packet = cursor.buffer.packets()[cursor.next];
      const size_t size = packet.caplen + packet.annex_size;
      if (buffer.packets().empty())
        space = {buffer.block.prepare(std::max(size, kBlockSize)), std::max(size, kBlockSize)};
      if (size > space.size() || buffer.packets().size() >= kBlockSize / 32) break;
      std::memcpy(space.data(), packet.data, size);
      buffer.make_room();
      buffer.room.add(space.data(), packet.caplen, packet.len, packet.ts, packet.origin, packet.annex_size);
      space = space.subspan(size);
      ++cursor.next;
    }
    // The heap's algorithms never look at the rank of the cursor that they move out.
    std::ranges::pop_heap(heap_, kRanksLater);
    if (cursor.is_exhausted()) {
      spent_ = std::move(heap_.back());
      heap_.pop_back();
      buffer.flush = cursor.buffer.flush;
      // Among very many inputs each has a tiny buffer, and threads would take turns at every few packets.
      if (buffer.flush || heap_.empty() || has_skipped) break;
      push(std::move(spent_));
      continue;
    }
    std::ranges::push_heap(heap_, kRanksLater);
  }
  count_ = buffer.room.number;
}

}  // namespace tq
