// The run's clock: the highest time that the source has delivered. It counts late packets, and restarts after many.
#pragma once

#include "base/report.h"
#include "executor/runtime/batch.h"
#include "types/digest.h"

namespace tq {

class Clock {
 public:
  // With a lateness of -1, no packet is late.
  Clock(int64_t lateness, Report& report) : lateness_(lateness), report_(report) {}

  uint64_t epoch() const { return epoch_; }
  int64_t now() const { return now_; }
  // How far it has moved since it last started.
  int64_t span() const { return saturated_subtract(now_, start_); }

  // If the next packets' times are in order, so that the clock at each is its own time, moves past them.
  bool pass_if_in_order(const FrameList& packets);
  // Writes the clock at each packet, and returns how many it did. It stops short before a packet that restarts the
  // clock: the next call starts a new epoch with it.
  size_t read(const Digest& digest, const Packet* packets, int64_t* clocks);
  void move_to(int64_t time) { now_ = std::max(now_, time); }
  // Warns of late packets, if there were any.
  void finish() const;

 private:
  // Returns whether the packet is the last of too many in a row.
  bool note_late(const Packet& packet, int64_t clock);

  int64_t lateness_;
  Report& report_;
  uint64_t epoch_ = 0;
  int64_t start_ = kLongAgo;
  int64_t now_ = kLongAgo;
  bool restarts_next_ = false;
  uint64_t packets_ = 0;
  uint64_t last_late_ = 0;  // by count of packets
  int late_in_a_row_ = 0;
  int64_t most_behind_ = 0;
  std::string first_late_;
};

}  // namespace tq
