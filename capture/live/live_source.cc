// Lanes take turns to take packets from the kernel's rings, in time order. Nothing else buffers them, so a query or a
// reader that falls behind shows as counted drops, never as growing memory.
#include "capture/live/live_source.h"

#include <fmt/core.h>
#include <poll.h>

#include <chrono>

#include "capture/live/listener.h"
#include "capture/live/ring.h"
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
      : report_(context.report),
        stop_(context.stop),
        input_memory_(context.budget),
        origins_(input_memory_),
        status_(options.status) {
    input_memory_.hold(context.lanes() * kLiveLaneMemory);
    for (const std::string& name : options.names) {
      if (options.waits && !name.starts_with(kListenScheme)) await_interface(name);
    }
    for (uint32_t id = 0; id < options.names.size(); ++id) {
      open(id, options, limits.filter, context.threads);
      origins_.add(feeds_.back()->origin());
    }
    if (!options.user.empty()) become_user(options.user);
    status_.reached = wall_time();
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
    explicit LiveLane(LiveSource& source) : source_(source), taken_(source.input_memory_) {}
    std::optional<Chunk> next() override {
      release();
      return source_.next(taken_);
    }
    void release() override {
      taken_.blocks.clear();
      taken_.space = {};
    }

   private:
    LiveSource& source_;
    LivePackets taken_;
  };

  void await_interface(const std::string& name) {
    constexpr int kRetryMilliseconds = 100;
    for (bool has_warned = false; !Link(name, report_).is_enabled(); has_warned = true) {
      if (!has_warned) report_.warn(name + ": the interface is not up yet; waiting for it");
      pollfd stop{stop_.descriptor(), POLLIN};
      if (poll(&stop, 1, kRetryMilliseconds) > 0) throw RunError(name + ": stopped before the interface came up");
    }
  }

  void open(uint32_t id, LiveOptions options, const std::string& filter, size_t threads) {
    const std::string& name = options.names[id];
    if (name.starts_with(kListenScheme)) return feeds_.push_back(open_listener(name, id, options, filter, report_));
    options.ring_size = std::max(options.ring_size, kSmallestRing);
    LiveOptions smallest = options;
    smallest.ring_size = 1;
    std::vector<std::unique_ptr<Feed>> rings =
        open_rings(Tap(name, id, smallest, filter, report_), options, threads, report_);
    if (!rings.empty()) return void(std::ranges::move(rings, std::back_inserter(feeds_)));
    if (options.fanout > 1) {
      report_.warn(name +
                   ": read through libpcap, without --fanout\nhint: that needs Ethernet or `any`, 1MiB of -B for each "
                   "ring, and a filter that the kernel can run");
    }
    feeds_.push_back(std::make_unique<Tap>(name, id, options, filter, report_));
  }

  std::optional<Chunk> next(LivePackets& taken) {
    PacketBuffer& buffer = taken.buffer;
    const std::lock_guard lock(mutex_);
    if (std::exchange(has_ended_, true)) return {};
    Chunk chunk{.sequence = sequence_++};
    buffer.clear(count_);
    bool is_finished = selector_->is_complete();
    while (!is_finished && !chunk.flush && buffer.packets().empty()) {
      const int64_t now = wall_time();
      if (stop_.is_raised() || std::ranges::any_of(feeds_, &Feed::is_gone)) end_ = std::min(end_, now);
      const bool is_drained = gather(taken, now - kHandoverDelay);
      is_finished = is_drained && now - kHandoverDelay >= end_;
      status_.reached = is_drained ? now : buffer.time_of(buffer.count() - 1);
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

  // Takes packets in time order until there is no room. Returns whether it took all that are earlier than both
  // `settled` and the end. With several feeds later ones wait, as another may yet hand over an earlier one.
  bool gather(LivePackets& taken, int64_t settled) {
    is_holding_back_ = false;
    while (true) {
      Feed* earliest = nullptr;
      int64_t time = 0;
      int64_t until = end_ - 1;
      for (const auto& feed : feeds_) {
        const Packet* next = feed->peek();
        if (next && (!earliest || next->ts < time)) {
          if (earliest) until = std::min(until, time);
          std::tie(earliest, time) = std::pair(feed.get(), next->ts);
        } else {
          until = std::min(until, next ? next->ts : settled);
        }
      }
      if (!earliest) return true;
      is_holding_back_ = time > until;
      if (is_holding_back_) return true;
      if (!earliest->take(until, taken)) return false;
    }
  }

  void wait() {
    constexpr int kShortWaitMilliseconds = 2;
    std::vector<pollfd> waits;
    bool is_short = false;
    for (const auto& feed : feeds_) {
      const bool is_left_out = is_holding_back_ || feed->is_falsely_ready();
      waits.push_back({is_left_out ? -1 : feed->descriptor(), POLLIN});
      is_short |= is_left_out;
    }
    if (!stop_.is_raised()) waits.push_back({stop_.descriptor(), POLLIN});
    const int64_t until_tick = std::max<int64_t>(next_tick_ - steady_time(), 0) / kMillisecond + 1;
    poll(waits.data(), waits.size(), is_short ? kShortWaitMilliseconds : static_cast<int>(until_tick));
    for (size_t i = 0; i < feeds_.size(); ++i) {
      if (waits[i].revents & POLLERR) feeds_[i]->check_link();
    }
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
    report_.warn(fmt::format("{} packet{} dropped{}", unwarned_drops_, unwarned_drops_ == 1 ? "" : "s",
                             next_drop_warning_ ? "" : "\nhint: raise -B, narrow -f, or read the output faster"));
    unwarned_drops_ = 0;
    next_drop_warning_ = steady_time() + kDropWarningInterval;
  }

  Report& report_;
  StopSignal& stop_;
  InputMemory input_memory_;
  Origins origins_;
  LiveStatus& status_;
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
