// What a run read, and everything that it lost. Any thread may add to it, and read it while the run goes on.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <string>

namespace tq {

// Counts by name: of a link type, or of an operator.
class Tally {
 public:
  void add(const std::string& name, uint64_t count) {
    const std::lock_guard lock(mutex_);
    counts_[name] += count;
  }
  std::map<std::string, uint64_t> counts() const {
    const std::lock_guard lock(mutex_);
    return counts_;
  }

 private:
  mutable std::mutex mutex_;
  std::map<std::string, uint64_t> counts_;
};

struct Report {
  // Counted by the source.
  std::atomic<uint64_t> packets = 0;
  std::atomic<uint64_t> bytes = 0;  // on the wire
  std::atomic<uint64_t> bytes_read = 0;
  std::atomic<uint64_t> skipped_bytes = 0;
  std::atomic<uint64_t> kernel_drops = 0;
  std::atomic<uint64_t> interface_drops = 0;
  std::atomic<bool> input_incomplete = false;  // cut short, damaged or interrupted; a warning said where
  Tally undecoded;                             // packets, by the number of their unknown link type

  // Counted by the executor and the functions that it calls.
  std::atomic<uint64_t> late = 0;
  std::atomic<uint64_t> clock_restarts = 0;
  std::atomic<uint64_t> incomplete_messages = 0;
  std::atomic<uint64_t> overflows = 0;
  std::atomic<uint64_t> spilled_bytes = 0;
  Tally evicted;      // substreams closed early, by operator
  Tally dropped;      // records refused, by operator
  Tally flow_losses;  // what `flows` could not read, by cause

  // A run that is cancelled while it reads still gives the results of what it has read. One that is cancelled later is
  // abandoned: it does not read back what it has spilled.
  std::atomic<bool> has_input_ended = false;
  std::atomic<bool> is_abandoned = false;

  // Adds a packet to `incomplete_messages` once, however many of a batch's fields notice it.
  void count_incomplete(uint64_t packet_number) {
    if (recently_incomplete[packet_number % 4096].exchange(packet_number) != packet_number) ++incomplete_messages;
  }
  std::atomic<uint64_t> recently_incomplete[4096] = {};

  // Shows a warning to the user. Set before the run; it must be safe to call from any thread.
  std::function<void(const std::string& message)> warn = [](const std::string&) {};
};

}  // namespace tq
