// Files as a source. Each call of a lane takes a ticket and a guess at the block that it will need, loads that block
// in parallel with the other lanes, and frames it when its ticket's turn comes. A wrong guess, as at the end of a file
// or at a jump of the index, costs only a second read, so no record boundary is ever guessed.
#include "base/turnstile.h"
#include "capture/merge.h"
#include "capture/packet_selector.h"

namespace tq {
namespace {

// A lane's block and packets, and a frame and its workspace if the input is packed.
constexpr size_t kLaneMemory = 768 << 10;
constexpr size_t kPackedLaneMemory = 3 << 20;

class FileSource final : public PacketSource {
 public:
  FileSource(FileOptions options, const Limits& limits, const SourceContext& context)
      : options_(std::move(options)),
        stop_(context.stop),
        input_memory_(context.budget),
        origins_(input_memory_),
        merge_(options_.inputs, read_context(limits, context.report), context.threads, options_.temp_dir),
        selector_(limits, limits.range.is_bounded() && std::ranges::all_of(options_.inputs, &InputPath::is_stream),
                  make_filter(limits, context.report), origins_, context.report) {
    const bool may_be_packed = std::ranges::any_of(options_.inputs, [](auto& in) { return in.path.ends_with(".zst"); });
    input_memory_.hold(context.lanes() * (may_be_packed ? kPackedLaneMemory : kLaneMemory) + merge_.overlap_memory());
  }

  std::unique_ptr<Lane> open_lane() override { return std::make_unique<FileLane>(*this); }
  void stop() override { stop_.raise(); }
  std::vector<Origin> first_origins() const override { return merge_.first_origins(); }
  int64_t first_time() const override { return selector_.first_time(); }
  bool was_cut_off() const override { return was_cut_off_; }

 private:
  class FileLane final : public Lane {
   public:
    explicit FileLane(FileSource& source) : source_(source), buffer_(source.input_memory_) {}
    std::optional<Chunk> next() override { return source_.next(buffer_, may_list_); }
    void allow_lists() override { may_list_ = true; }

   private:
    FileSource& source_;
    PacketBuffer buffer_;
    bool may_list_ = false;
  };

  ReadContext read_context(const Limits& limits, Report& report) {
    TimeRange range = limits.range;
    const IndexSearch* search = nullptr;
    // Where -c and --duration stop depends on every packet before.
    if (!limits.count && !limits.duration) {
      range = {std::max(range.from, options_.needed.from), std::min(range.to, options_.needed.to)};
      // An index cannot tell which packets -f would have counted, and given to the clock.
      if (options_.search && limits.filter.empty()) search = &*options_.search;
    }
    return {input_memory_, origins_, report, stop_, options_.records ? &*options_.records : nullptr, range, search};
  }

  std::unique_ptr<PacketFilter> make_filter(const Limits& limits, Report& report) const {
    return limits.filter.empty() ? nullptr : std::make_unique<PacketFilter>(limits.filter, first_origins(), report);
  }

  std::optional<Chunk> next(PacketBuffer& buffer, bool may_list) {
    std::unique_lock lock(ticket_mutex_);
    const uint64_t ticket = tickets_++;
    BlockAddress guess = guess_;
    guess_.advance();
    lock.unlock();
    try {
      if (guess.blocks) guess.blocks->load(guess.offset, buffer.block);
    } catch (const std::exception&) {
      guess = {};  // if the block is wanted, the failure comes again in turn
    }

    turnstile_.enter(ticket);
    const auto take = [&] {
      return may_list ? selector_.apply_to_list(buffer) : Chunk{.packets = selector_.apply(buffer)};
    };
    Chunk chunk;
    bool is_selected = false;
    try {
      has_ended_ = has_ended_ || !read_in_turn(buffer, guess, ticket);
      // The first packet is found in turn too, for its time.
      is_selected = !has_ended_ && (selector_.needs_order() || !has_delivered_);
      if (is_selected) chunk = take();
      has_delivered_ |= !chunk.packets.empty();
    } catch (...) {
      has_ended_ = true;
      turnstile_.leave();
      throw;
    }
    const bool has_ended = has_ended_;
    turnstile_.leave();
    if (has_ended) return {};
    if (!is_selected) chunk = take();
    chunk.sequence = ticket;
    chunk.flush = buffer.flush;
    chunk.idle_clock = buffer.clock_after;
    return chunk;
  }

  bool read_in_turn(PacketBuffer& buffer, const BlockAddress& guess, uint64_t ticket) {
    if (selector_.is_complete()) return false;
    if (stop_.is_raised() || !merge_.read(buffer, guess)) {
      was_cut_off_ = stop_.is_raised();
      return false;
    }
    BlockAddress expected = guess;
    expected.advance();
    BlockAddress wanted = merge_.next_block();
    if (wanted != expected) {
      const std::lock_guard lock(ticket_mutex_);
      for (uint64_t later = ticket + 1; later < tickets_; ++later) wanted.advance();
      guess_ = std::move(wanted);
    }
    return true;
  }

  FileOptions options_;
  StopSignal& stop_;
  InputMemory input_memory_;
  Origins origins_;
  Merge merge_;
  PacketSelector selector_;
  bool has_ended_ = false;
  bool has_delivered_ = false;
  bool was_cut_off_ = false;

  std::mutex ticket_mutex_;
  uint64_t tickets_ = 0;
  BlockAddress guess_;  // for the next ticket
  Turnstile turnstile_;
};

}  // namespace

std::unique_ptr<PacketSource> open_files(FileOptions options, const Limits& limits, const SourceContext& context) {
  return std::make_unique<FileSource>(std::move(options), limits, context);
}

}  // namespace tq
