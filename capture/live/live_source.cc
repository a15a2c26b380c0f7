// Lanes take turns to copy packets out of the kernel's rings. Nothing else buffers them, so a query or a reader that
// falls behind shows as counted drops, never as growing memory.
#include "capture/live/live_source.h"

#include <fmt/core.h>
#include <poll.h>

#include <chrono>

#include "capture/live/listener.h"
#include "capture/live/tap.h"
#include "capture/packet_selector.h"

namespace tq {
namespace {

constexpr int64_t kMillisecond = kSecond / 1000;
// How often rows are flushed, drops counted and, on a silent link, the clock moved.
constexpr int64_t kTick = 25 * kMillisecond;
// By this long after a packet's time, the kernel has handed it over: two block timeouts and some scheduling.
constexpr int64_t kHandoverDelay = 80 * kMillisecond;
constexpr int64_t kDropWarningInterval = 10 * kSecond;
constexpr size_t kLiveLaneMemory = 768 << 10;

template <class Clock>
int64_t nanoseconds_now() {
  return std::chrono::nanoseconds(Clock::now().time_since_epoch()).count();
}
int64_t wall_time() { return nanoseconds_now<std::chrono::system_clock>(); }
int64_t steady_time() { return nanoseconds_now<std::chrono::steady_clock>(); }

class LiveSource final : public PacketSource {
 public:
  LiveSource(const LiveOptions& options, Limits limits, const SourceContext& context)
      : report_(context.report), stop_(context.stop), input_memory_(context.budget), origins_(input_memory_) {
    input_memory_.hold(context.threads * kLiveLaneMemory);
    for (const std::string& name : options.names) {
      feeds_.push_back(name.starts_with(kListenScheme)
                           ? open_listener(name, feeds_.size(), options, limits.filter, report_)
                           : std::make_unique<Tap>(name, feeds_.size(), options, limits.filter, report_));
      origins_.add(feeds_.back()->origin());
    }
    if (!options.user.empty()) become_user(options.user);
    end_ = limits.range.to;
    if (const auto duration = std::exchange(limits.duration, {})) {
      const int64_t start = std::max(wall_time(), limits.range.from);
      end_ = std::min(end_, start + std::min(*duration, TimeRange{}.to - start));
    }
    selector_.emplace(limits, false, nullptr, origins_, report_);
  }

  // A run that fails must report its drops too.
  ~LiveSource() override {
    if (!is_complete_) std::ranges::for_each(feeds_, &Feed::count_drops);
  }

  std::unique_ptr<Lane> open_lane() override { return std::make_unique<LiveLane>(*this); }
  void stop() override { stop_.raise(); }
  std::vector<Origin> first_origins() const override { return {origins_.all().begin(), origins_.all().end()}; }
  int64_t first_time() const override { return selector_->first_time(); }
  bool was_cut_off() const override { return false; }

 private:
  class LiveLane final : public Lane {
   public:
    explicit LiveLane(LiveSource& source) : source_(source), buffer_(source.input_memory_) {}
    std::optional<Chunk> next() override { return source_.next(buffer_); }

   private:
    LiveSource& source_;
    PacketBuffer buffer_;
  };

  std::optional<Chunk> next(PacketBuffer& buffer) {
    const std::lock_guard lock(mutex_);
    if (std::exchange(has_ended_, true)) return {};
    Chunk chunk{.sequence = sequence_++};
    buffer.clear(count_);
    bool is_finished = selector_->is_complete();
    while (!is_finished && !chunk.flush && buffer.packets().empty()) {
      const int64_t now = wall_time();
      if (stop_.is_raised() || std::ranges::any_of(feeds_, &Feed::is_gone)) end_ = std::min(end_, now);
      const bool is_drained = gather(buffer, now - kHandoverDelay);
      is_finished = is_drained && now - kHandoverDelay >= end_;
      if (steady_time() >= next_tick_) {
        tick();
        chunk.flush = true;
        if (is_drained) chunk.idle_clock = std::min(now - kHandoverDelay, end_);
      } else if (buffer.packets().empty() && !is_finished) {
        wait();
      }
    }
    count_ = buffer.room.number;
    chunk.packets = selector_->apply(buffer);
    has_ended_ = is_finished || selector_->is_complete();
    is_complete_ = has_ended_;
    if (is_complete_) count_drops();
    return chunk;
  }

  // Copies packets in time order until the buffer is full. Returns whether it took all that are earlier than both
  // `settled` and the end. With several interfaces later ones wait, as another may yet hand over an earlier one.
  bool gather(PacketBuffer& buffer, int64_t settled) {
    std::span<uint8_t> space;
    is_holding_back_ = false;
    while (true) {
      Feed* earliest = nullptr;
      const Packet* packet = nullptr;
      bool has_all = true;
      for (const auto& feed : feeds_) {
        const Packet* next = feed->peek();
        has_all &= next != nullptr;
        if (next && (!packet || next->ts < packet->ts)) std::tie(earliest, packet) = std::pair(feed.get(), next);
      }
      if (!packet) return true;
      is_holding_back_ = packet->ts >= end_ || (!has_all && packet->ts > settled);
      if (is_holding_back_) return true;
      if (buffer.packets().empty()) {
        const size_t size = std::max<size_t>(packet->caplen, kBlockSize);
        space = {buffer.block.prepare(size), size};
      }
      if (packet->caplen > space.size() || buffer.packets().size() >= kBlockSize / 32) return false;
      std::memcpy(space.data(), packet->data, packet->caplen);
      buffer.make_room();
      buffer.room.add(space.data(), packet->caplen, packet->len, packet->ts, packet->origin);
      space = space.subspan(packet->caplen);
      earliest->take();
    }
  }

  void wait() {
    constexpr int kHoldMilliseconds = 2;
    std::vector<pollfd> waits;
    if (!stop_.is_raised()) waits.push_back({stop_.descriptor(), POLLIN});
    for (const auto& feed : feeds_) {
      if (!is_holding_back_) waits.push_back({feed->descriptor(), POLLIN});
    }
    const int64_t until_tick = std::max<int64_t>(next_tick_ - steady_time(), 0) / kMillisecond + 1;
    poll(waits.data(), waits.size(), is_holding_back_ ? kHoldMilliseconds : static_cast<int>(until_tick));
  }

  void tick() {
    next_tick_ = steady_time() + kTick;
    // These cost system calls and, in libpcap, reads of sysfs.
    if (++ticks_ % 4 != 0) return;
    for (const auto& feed : feeds_) feed->check_link();
    count_drops();
  }

  void count_drops() {
    for (const auto& feed : feeds_) unwarned_drops_ += feed->count_drops();
    if (unwarned_drops_ == 0 || steady_time() < next_drop_warning_) return;
    report_.warn(fmt::format("{} packets dropped{}", std::exchange(unwarned_drops_, 0),
                             next_drop_warning_ ? "" : "\nhint: raise -B, narrow -f, or read the output faster"));
    next_drop_warning_ = steady_time() + kDropWarningInterval;
  }

  Report& report_;
  StopSignal& stop_;
  InputMemory input_memory_;
  Origins origins_;
  std::vector<std::unique_ptr<Feed>> feeds_;
  std::optional<PacketSelector> selector_;

  std::mutex mutex_;
  uint64_t sequence_ = 0;
  uint64_t count_ = 0;
  int64_t end_ = 0;  // packets from this time on are not taken
  int64_t next_tick_ = 0;
  uint64_t ticks_ = 0;
  uint64_t unwarned_drops_ = 0;
  int64_t next_drop_warning_ = 0;
  bool is_holding_back_ = false;
  bool is_complete_ = false;
  bool has_ended_ = false;  // also while a call is under way, so that a throw ends the other lanes
};

}  // namespace

std::unique_ptr<PacketSource> open_interfaces(const LiveOptions& options, const Limits& limits,
                                              const SourceContext& context) {
  return std::make_unique<LiveSource>(options, limits, context);
}

}  // namespace tq
