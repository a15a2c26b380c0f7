#include "executor/runtime/clock.h"

#include <fmt/core.h>

#include "base/cpu.h"
#include "types/text.h"

namespace tq {
namespace {

constexpr int kLatePacketsBeforeRestart = 100;

// Rounded up, as a flag would give it.
std::string duration_flag(int64_t nanoseconds) {
  const auto in = [&](int64_t unit) { return (nanoseconds - 1) / unit + 1; };
  return nanoseconds > 10 * kSecond ? fmt::format("{}s", in(kSecond)) : fmt::format("{}ms", in(kSecond / 1000));
}

}  // namespace

bool Clock::pass_if_in_order(const FrameList& packets) {
  const std::span<const int64_t> times(packets.times, packets.count);
  const auto is_sorted = [times] {
    uint64_t descents = 0;
#pragma omp simd reduction(| : descents)
    for (size_t i = 1; i < times.size(); ++i) descents |= -static_cast<uint64_t>(times[i - 1] > times[i]);
    return descents == 0;
  };
  if (restarts_next_ || times.front() < now_ || !(packets.is_in_order || with_best_vectors(is_sorted))) return false;
  if (now_ == kLongAgo) start_ = times.front();
  packets_ += times.size();
  now_ = times.back();
  return true;
}

size_t Clock::read(const Digest& digest, const Packet* packets, int64_t* clocks) {
  const std::span<const int64_t> times(digest.times, digest.count);
  if (std::exchange(restarts_next_, false)) {
    ++epoch_;
    ++report_.clock_restarts;
    now_ = kLongAgo;
  }
  if (now_ == kLongAgo && !times.empty()) start_ = times[0];
  int64_t clock = now_;
  const auto lateness = static_cast<uint64_t>(lateness_);
  const uint64_t before = packets_;
  size_t i = 0;
  for (; i < times.size(); ++i) {
    clock = std::max(clock, times[i]);
    clocks[i] = clock;
    if (static_cast<uint64_t>(clock) - times[i] > lateness) [[unlikely]] {
      packets_ = before + i;
      digest.write_packets(first_rows(i + 1).last(1));
      if (note_late(packets[i], clock)) break;
    }
  }
  packets_ = before + i;
  now_ = clock;
  return i;
}

bool Clock::note_late(const Packet& packet, int64_t clock) {
  const int64_t behind = saturated_subtract(clock, packet.ts);
  if (behind <= packet.origin->lateness) return false;
  ++report_.late;
  most_behind_ = std::max(most_behind_, behind);
  if (first_late_.empty()) {
    const std::string& file = packet.origin->file;
    first_late_ =
        fmt::format("{} {}{}{}, at {}", packet.origin->row_input ? "record" : "packet", uint64_t{packet.number},
                    file.empty() ? "" : " in ", file, to_text(Value::of(type_of(Kind::Time), packet.ts)));
  }
  late_in_a_row_ = last_late_ + 1 == packets_ ? late_in_a_row_ + 1 : 1;
  last_late_ = packets_;
  restarts_next_ = late_in_a_row_ == kLatePacketsBeforeRestart;
  if (restarts_next_) late_in_a_row_ = 0;
  return restarts_next_;
}

void Clock::finish() const {
  if (first_late_.empty()) return;
  const uint64_t late = report_.late;
  report_.warn(fmt::format(
      "{} late, so a window may appear twice or a join miss a match; {} {}\n"
      "hint: --lateness {} would cover {}",
      late == 1 ? "1 packet was" : fmt::format("{} packets were", late), late == 1 ? "it is" : "the first is",
      first_late_, duration_flag(most_behind_), late == 1 ? "it" : "them all"));
}

}  // namespace tq
